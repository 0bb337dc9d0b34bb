import { button } from '../../components/button.js';
import { badge, card } from '../../components/layout.js';
import { vaultStatus } from '../../components/standing.js';
import { table } from '../../components/table.js';
import { h } from '../../lib/dom.js';
import { count, printable, when } from '../../lib/format.js';
import { can } from '../../lib/session.js';
import { updateVault } from '../actions.js';

const name = ({ vault, host, encrypted, removable }) =>
  h('.actions', h('strong', vault), host && badge(host, { icon: 'server' }), encrypted && badge('Encrypted', { icon: 'lock' }), removable && badge('Removable'));

export const vaultsCard = ({ vaults }, changed) => vaults.length > 0 && card({ title: 'Vaults' }, table({
  label: 'Vaults',
  rows: vaults,
  columns: [
    { label: 'Vault', kind: 'main', cell: name },
    { label: 'Place', kind: 'optional', cell: (vault) => h('span.muted.message', printable(vault.place)) },
    { label: 'State', cell: vaultStatus },
    { label: 'Last up to date', cell: (vault) => (vault.updated ? when(vault.updated) : 'Never') },
    { label: 'Receives', kind: 'optional', cell: (vault) => count(vault.datasets.length, 'dataset') },
    can('backup') && { label: 'Actions', kind: 'actions', cell: ({ vault, host }) => button('Update now', { kind: 'small', onclick: () => updateVault(vault, host).then(changed) }) },
  ],
}));
