// Installs the peers, which stay out of the ordinary install.

import { run } from '../scripts/programs.js';
import { needsInstall } from '../scripts/setup.js';

if (needsInstall('bench')) run('npm', 'ci', '--prefix', 'bench', '--ignore-scripts', '--silent');
