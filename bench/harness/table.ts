import { LEVEL, type Result } from './results.ts';

const digits = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat('en', { maximumSignificantDigits: 3, notation: 'compact' });
const line = (...cells: string[]) => `| ${cells.join(' | ')} |`;

function time(ms: number): string {
  return ms < 0.1 ? `${digits.format(ms * 1000)} µs` : `${digits.format(ms)} ms`;
}

function figure({ median, min, max, p99 }: Result['ours'], unit: string): string {
  const { format } = unit.endsWith('/s') ? compact : digits;
  const notes = [min !== max && `${format(min)}–${format(max)}`, p99 !== undefined && `p99 ${time(p99)}`];
  const detail = notes.filter(Boolean).join('; ');
  return `${format(median)} ${unit}${detail && ` (${detail})`}`;
}

function targetOf({ target, unit }: Result): string {
  if (typeof target !== 'object') return target ?? '';
  return 'times' in target ? `${target.times}×` : `≤ ${digits.format(target.atMost)} ${unit}`;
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
