// Joins the overviews of a server and its satellites into what the page shows. Whatever is a satellite's has its `host`.

const groupByDataset = (items) => Map.groupBy(items ?? [], (item) => item.dataset);

function datasetsOf(overview, host) {
  const [attention, indexes, replicas] = [overview.attention, overview.indexes, overview.replicas].map(groupByDataset);
  const deliveries = groupByDataset(overview.vaults?.flatMap((vault) => vault.datasets.map((delivery) => ({ ...delivery, vault }))));
  const rows = overview.datasets.map((dataset, i) => ({ ...dataset, ...overview.protection[i] }));
  // A standby has replicas of datasets that it neither backs up nor has settings for.
  const named = new Set(rows.map((row) => row.dataset));
  rows.push(...[...replicas.keys()].filter((name) => !named.has(name)).map((dataset) => ({ dataset, snapshots: 0, files: 0, bytes: 0, growth: [] })));
  return rows.map((row) => ({
    ...row,
    host,
    attention: attention.get(row.dataset) ?? [],
    index: indexes.get(row.dataset)?.[0],
    replica: replicas.get(row.dataset)?.[0],
    deliveries: deliveries.get(row.dataset) ?? [],
  }));
}

export const isStandingBy = (dataset) => dataset.replica?.role === 'standby';

/** isUnprotected is true of a dataset that has no copy at all yet. */
export const isUnprotected = (dataset) => (isStandingBy(dataset) ? !dataset.replica.whole : dataset.snapshots === 0);

const replicaLags = ({ replica }) => replica && !['current', 'updating'].includes(replica.state);

// The ways in which a dataset that has a copy, and needs nobody, still falls short. The first that holds is the one to tell.
const shortfalls = [
  ['Names only, without contents', (dataset) => dataset.metadata_only],
  ['A directory is in no backup yet', (dataset) => !isStandingBy(dataset) && dataset.uncovered?.length],
  ['Backup is late', (dataset) => dataset.late],
  ['Paused', (dataset) => dataset.paused || dataset.replica?.state === 'paused'],
  ['No schedule', (dataset) => !isStandingBy(dataset) && !dataset.schedule],
  ['Backed up with no files', (dataset) => !isStandingBy(dataset) && dataset.files === 0],
  ['Replica not in step', replicaLags],
  ['Never sent to its vault', (dataset) => !isStandingBy(dataset) && dataset.deliveries.some((delivery) => !delivery.snapshot)],
];

export const shortfallOf = (dataset) => shortfalls.find(([, holds]) => holds(dataset))?.[0];

/** An on-change backup that finds nothing adds no snapshot, and is a success all the same. */
export const lastSuccessOf = ({ current_as_of: unchanged, last_success: taken }) => (Date.parse(unchanged) > Date.parse(taken) ? unchanged : taken);

export function merge(own, satellites) {
  const others = (own.satellites ?? []).map((host) => ({ host, ...satellites.get(host) }));
  const answered = [{ overview: own }, ...others.filter(({ overview }) => overview)];
  const all = (pick) => answered.flatMap(({ overview, host }) => (pick(overview) ?? []).map((item) => ({ ...item, host })));
  const datasets = answered.flatMap(({ overview, host }) => datasetsOf(overview, host));
  const attention = all((overview) => overview.attention);
  for (const { host, error } of others.filter((other) => other.error)) {
    // The server reports a lost satellite itself, once it has noticed.
    if (!attention.some((item) => item.kind === 'host' && item.text.includes(host))) attention.push({ kind: 'host', text: `the datasets of ${host} are not shown: ${error.message}` });
  }
  return {
    datasets,
    attention,
    vaults: all((overview) => overview.vaults),
    queues: all((overview) => [overview.queue]),
    unknown: others.filter(({ overview }) => !overview).map(({ host }) => host),
    system: own.system,
    freeBytes: own.store_free_bytes,
  };
}
