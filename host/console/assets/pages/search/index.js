// The page that finds files, /search, and shows what takes the space, /search/space.

import { tabs } from '../../components/layout.js';
import { href } from '../../lib/router.js';
import { renderFind } from './find.js';
import { renderSpace } from './space.js';

export function render(page) {
  const isSpace = page.parts[0] === 'space';
  const { dataset, snapshot, host, vault } = page.query;
  const kept = { dataset, snapshot, host, vault, path: page.bytes('path') };
  const views = tabs('Search and space', [
    { label: 'Find files', href: href(['search'], kept), current: !isSpace },
    { label: 'Space', href: href(['search', 'space'], kept), current: isSpace },
  ]);
  return (isSpace ? renderSpace : renderFind)(page, views);
}
