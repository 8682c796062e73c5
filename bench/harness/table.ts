import { LEVEL, type Result } from './results.ts';

const digits = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat('en', { maximumSignificantDigits: 3, notation: 'compact' });
const line = (...cells: string[]) => `| ${cells.join(' | ')} |`;

/** How to write figures of about this size. */
function notation(size: number, unit: string) {
  if (unit === 'ms' && size < 0.1) return { format: (ms: number) => digits.format(ms * 1000), name: 'µs' };
  return { format: (unit.endsWith('/s') ? compact : digits).format, name: unit };
}

function amount(value: number, unit: string): string {
  const { format, name } = notation(value, unit);
  return `${format(value)} ${name}`.trim();
}

function figure({ median, min, max, p99 }: Result['ours'], unit: string): string {
  const { format } = notation(median, unit);
  const notes = [
    min !== max && `${format(min)}–${format(max)}`,
    p99 !== undefined && `p99 ${amount(p99, 'ms')}`,
  ];
  const detail = notes.filter(Boolean).join('; ');
  return `${amount(median, unit)}${detail && ` (${detail})`}`;
}

function targetOf({ target, unit }: Result): string {
  if (typeof target !== 'object') return target ?? '';
  return 'times' in target ? `${target.times}×` : `≤ ${amount(target.atMost, unit)}`;
}

export const legend = `Each figure is the median of its rounds, then their range and the p99 of one call. A ratio above 1 is in ragtier's favour.
"Level" is ${LEVEL}× or better. A bound (≤) must hold in every round. "+tags" marks a peer that tracks documents.`;

export const heading = (group: string) =>
  `\n### ${group}\n\n${line('Case', 'ragtier', 'Best peer', 'Ratio', 'Target', 'Result')}\n${'|---'.repeat(6)}|`;

export function tableRow(result: Result): string {
  const { title, unit, ours, ratio, met } = result;
  const [best] = result.peers;
  return line(
    title,
    figure(ours, unit),
    best ? `${best.side}: ${figure(best, unit)}` : '',
    ratio && Number.isFinite(ratio) ? `${digits.format(ratio)}×` : '',
    targetOf(result),
    met === undefined ? '' : met ? 'met' : '**missed**',
  );
}

export const noteRow = (name: string, note: string) => line(name, note.split('\n')[0] ?? '', '', '', '', '');
