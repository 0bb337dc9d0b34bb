import { pageHeader } from '../../components/layout.js';
import { fill } from '../../lib/dom.js';

export async function render(page) {
  fill(page.root, pageHeader({ title: 'Snapshots' }));
}
