import { parseArgs } from 'node:util';
import { DEPLOYMENTS, type Phase } from './deployments.ts';
import { describeReport, problemsOf } from './report.ts';
import { SABOTAGES, soak } from './soak.ts';

const PHASES = Object.keys(DEPLOYMENTS) as Phase[];
const { values } = parseArgs({
  options: {
    minutes: { type: 'string', default: '10' },
    seed: { type: 'string', default: '1' },
    rate: { type: 'string', default: '2500' },
    phases: { type: 'string', default: PHASES.join() },
    sabotage: { type: 'string' },
  },
});

function refuse(message: string): never {
  console.error(message);
  process.exit(2);
}

const positive = (name: 'minutes' | 'seed' | 'rate') =>
  Number(values[name]) > 0 && Number(values[name]) < 1e6
    ? Number(values[name])
    : refuse(`--${name} must be a number above 0 and below a million.`);
const among = <T extends string>(name: string, choices: readonly T[], given: string) =>
  choices.find((choice) => choice === given) ?? refuse(`--${name} takes: ${choices.join(', ')}.`);

const report = await soak({
  seconds: 60 * positive('minutes'),
  seed: positive('seed'),
  readsPerSecond: positive('rate'),
  phases: [...new Set(values.phases.split(','))].map((phase) => among('phases', PHASES, phase)),
  sabotage: values.sabotage === undefined ? undefined : among('sabotage', SABOTAGES, values.sabotage),
  log: console.log,
});
const problems = problemsOf(report);
console.log(`\n${describeReport(report)}\n\n${problems.slice(0, 20).join('\n') || 'Passed.'}`);
process.exitCode = problems.length > 0 ? 1 : 0;
