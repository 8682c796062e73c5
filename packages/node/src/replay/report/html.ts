import { curveChart, legend, shareBar } from './charts.js';
import type { Report } from './report.js';
import {
  curveSection,
  describeExpected,
  describeLog,
  LABELS,
  resultSection,
  type Section,
  tiersOf,
  whatIfSections,
} from './sections.js';

const STYLE = `
:root { color-scheme: light dark; --page: #fff; --ink: #1c2128; --soft: #59636e; --rule: #dde2e8; --well: #f4f6f8;
  --blue: #1f6fd6; --amber: #d9820b; --green: #14917a; --grey: #b4bcc6 }
@media (prefers-color-scheme: dark) { :root { --page: #12161c; --ink: #e6eaf0; --soft: #9ba6b3; --rule: #2c343f;
  --well: #1b212a; --blue: #5aa2ff; --amber: #f0a83c; --green: #3cc7ab; --grey: #566170 } }
body { max-width: 800px; margin: 0 auto; padding: 32px 16px; background: var(--page); color: var(--ink);
  font: 15px/1.5 system-ui, sans-serif }
h1 { margin: 0; font-size: 26px } h2 { margin: 40px 0 0; font-size: 19px } h1, p { overflow-wrap: anywhere }
p { margin: 4px 0 12px } p, li, thead { color: var(--soft) } ul { padding-left: 20px }
pre { padding: 16px; border-radius: 8px; background: var(--well); font-size: 13px } pre, .scroll { overflow-x: auto }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; white-space: nowrap }
th, td { padding: 5px 8px; border-bottom: 1px solid var(--rule); text-align: right; font-weight: 400 }
th:first-child { padding-left: 0; text-align: left } td:has(.bar) { width: 28%; min-width: 120px }
.memory, .adaptive { color: var(--blue) } .redis, .lru { color: var(--amber) } .sqlite { color: var(--green) }
.origin { color: var(--grey) } .optimum { color: var(--soft) } .optimum polyline { stroke-dasharray: 5 4 }
i { background: currentColor } .bar { display: flex; height: 14px; border-radius: 3px; overflow: hidden }
section > .bar { height: 32px; margin-bottom: 12px }
.legend span { display: inline-block; margin-right: 16px }
.legend i { display: inline-block; width: 10px; height: 10px; margin-right: 6px; border-radius: 2px }
svg text { fill: var(--soft); font-size: 12px } .grid { stroke: var(--rule) } circle { fill: currentColor }
polyline { fill: none; stroke: currentColor; stroke-width: 2 }
@media (max-width: 560px) { svg { overflow: visible } svg text { font-size: 21px } polyline { stroke-width: 4 } }`;

const escaped = (text: string) => text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);

const list = (items: readonly string[]) =>
  `<ul>${items.map((item) => `<li>${escaped(item)}</li>`).join('')}</ul>`;

/** `chart` and `bars` are markup. */
function show(
  { title, caption, rows: [heading = [], ...rows] }: Section,
  chart: string,
  bars: readonly string[] = [],
): string {
  const head = [...heading, ...(bars.length > 0 ? ['Who answers'] : [])].map(
    (cell) => `<th scope="col">${escaped(cell)}</th>`,
  );
  const body = rows.map(([name = '', ...cells], index) => {
    const data = [...cells.map(escaped), ...bars.slice(index, index + 1)].map((cell) => `<td>${cell}</td>`);
    return `<tr><th scope="row">${escaped(name)}</th>${data.join('')}</tr>`;
  });
  return `<section><h2>${escaped(title)}</h2><p>${escaped(caption)}</p>${chart}
<div class="scroll"><table><thead><tr>${head.join('')}</tr></thead><tbody>${body.join('\n')}</tbody></table></div></section>`;
}

/** One page that loads nothing, runs no script and holds no query. */
export function htmlReport(report: Report, logName: string): string {
  const key = legend([...tiersOf(report.setup), 'origin' as const].map((part) => [part, LABELS[part]]));
  const { code, reasons } = report.recommended;
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Replay of ${escaped(logName)}</title>
<style>${STYLE}</style>
<main>
<h1>Replay of ${escaped(logName)}</h1>
<p>${escaped(describeLog(report))}</p>
${show(resultSection(report), key + shareBar(report))}
<section><h2>Recommended</h2><p>${escaped(describeExpected(report))}</p><pre><code>${escaped(code)}</code></pre>${list(reasons)}</section>
${show(curveSection(report), report.curve.length > 0 ? curveChart(report.curve) : '')}
${whatIfSections(report)
  .map((section) => show(section, key, section.runs.map(shareBar)))
  .join('\n')}
<section><h2>Notes</h2>${list(report.notes)}</section>
</main>
</html>
`;
}
