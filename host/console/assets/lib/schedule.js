// Schedules and retention, in words.

const named = {
  never: 'Only when asked',
  'on-change': 'When files change',
  '@hourly': 'Every hour',
  '@daily': 'Daily at 00:00',
  '@weekly': 'Every week',
  '@monthly': 'Every month',
  '@yearly': 'Every year',
};

const days = { '*': 'Daily', '1-5': 'Weekdays', 0: 'Sundays', 1: 'Mondays', 2: 'Tuesdays', 3: 'Wednesdays', 4: 'Thursdays', 5: 'Fridays', 6: 'Saturdays' };

const spaced = (duration) => duration.replace(/(\d)([a-z]+)/g, (_, digit, unit) => `${digit} ${unit === 'm' ? 'min' : unit} `).trim();

/** describeSchedule leaves a cron line as it is, unless it is a simple one. */
export function describeSchedule(schedule) {
  if (Object.hasOwn(named, schedule)) return named[schedule];
  const [word, duration] = schedule.split(' ');
  if (word === '@every') return `Every ${spaced(duration)}`;
  if (word === 'on-change') return `When files change (${spaced(duration)})`;
  const [, minute, hour, day] = schedule.match(/^(\d+) (\d+) \* \* (\S+)$/) ?? [];
  return Object.hasOwn(days, day) ? `${days[day]} at ${hour.padStart(2, '0')}:${minute.padStart(2, '0')}` : schedule;
}

export const commonSchedules = ['on-change', '@every 15m', '@hourly', '@daily', '@weekly', 'never'];

export const keepPeriods = ['last', 'hourly', 'daily', 'weekly', 'monthly', 'yearly'];

export function describeKeep(keep) {
  const rules = keepPeriods.filter((period) => keep[period]).map((period) => (period === 'last' ? `last ${keep.last}` : `${keep[period]} ${period}`));
  return [...rules, keep.within && `all within ${spaced(keep.within)}`].filter(Boolean).join(', ') || 'Everything';
}
