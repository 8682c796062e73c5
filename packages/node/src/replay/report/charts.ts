import { formatBytes, formatShare } from '../../cli/format.js';
import type { CurvePoint } from '../curve.js';
import type { Run } from '../study.js';
import { LABELS } from './sections.js';

type Part = keyof Run['shares'];

export const legend = (entries: readonly (readonly [style: string, label: string])[]): string =>
  `<p class="legend">${entries.map(([style, label]) => `<span><i class="${style}"></i>${label}</span>`).join('')}</p>`;

/** Who answered, as one bar. */
export function shareBar({ shares }: Run): string {
  const parts = (Object.keys(LABELS) as Part[]).filter((part) => shares[part] > 0);
  const label = (part: Part) => `${LABELS[part]} ${formatShare(shares[part])}`;
  const pieces = parts.map(
    (part) =>
      `<i class="${part}" style="width:${(shares[part] * 100).toFixed(2)}%" title="${label(part)}"></i>`,
  );
  return `<div class="bar" role="img" aria-label="${parts.map(label).join(', ')}">${pieces.join('')}</div>`;
}

const SERIES = [
  ['optimum', 'Optimum'],
  ['lru', 'lru()'],
  ['adaptive', 'adaptive(), the default'],
] as const;

const PLOT = { left: 48, right: 730, top: 12, bottom: 250 };

/** Hit ratio over memory sizes, each twice the last. */
export function curveChart(curve: readonly CurvePoint[]): string {
  const tenths = Math.max(1, Math.ceil(Math.max(...curve.map((point) => point.optimum)) * 10));
  const x = (index: number) =>
    Math.round(PLOT.left + ((PLOT.right - PLOT.left) * index) / Math.max(1, curve.length - 1));
  const y = (share: number) => (PLOT.bottom - ((PLOT.bottom - PLOT.top) * share * 10) / tenths).toFixed(1);
  const grid = Array.from({ length: tenths + 1 }, (_, tenth) => {
    const level = y(tenth / 10);
    return `<path class="grid" d="M${PLOT.left} ${level}H${PLOT.right}"/><text x="${PLOT.left - 10}" y="${level}" dy="4" text-anchor="end">${tenth * 10}%</text>`;
  });
  const sizes = curve.map(
    ({ bytes }, index) =>
      `<text x="${x(index)}" y="${PLOT.bottom + 22}" text-anchor="middle">${formatBytes(bytes)}</text>`,
  );
  const lines = SERIES.map(([series, name]) => {
    const points = curve.map((point, index) => `${x(index)},${y(point[series])}`);
    const dots = curve.map(
      (point, index) =>
        `<circle cx="${x(index)}" cy="${y(point[series])}" r="3.5"><title>${name}: ${formatShare(point[series])}</title></circle>`,
    );
    return `<g class="${series}"><polyline points="${points.join(' ')}"/>${dots.join('')}</g>`;
  });
  const label = 'Hit ratio by memory size; the table below has the figures';
  return `${legend(SERIES.toReversed())}<svg viewBox="0 0 760 280" role="img" aria-label="${label}">${[...grid, ...sizes, ...lines].join('')}</svg>`;
}
