import { table } from '../../cli/format.js';
import type { Report } from './report.js';
import {
  curveSection,
  describeExpected,
  describeLog,
  resultSection,
  type Section,
  whatIfSections,
} from './sections.js';

const show = ({ title, caption, rows }: Section) =>
  `${title}${caption.length > 20 ? `\n${caption}` : ` (${caption})`}\n${table(rows)}`;

const list = (items: readonly string[]) => items.map((item) => `- ${item}`).join('\n');

export function textReport(report: Report): string {
  const { code, reasons } = report.recommended;
  return [
    describeLog(report),
    ...[resultSection(report), curveSection(report), ...whatIfSections(report)].map(show),
    'Recommended',
    code,
    `${describeExpected(report)}\n${list(reasons)}`,
    `Notes\n${list(report.notes)}`,
  ].join('\n\n');
}
