// The example runs in this very process, so that stopping it leaves nothing behind.
import './setup.js';

// Only now is tsx sure to be installed.
const { register } = await import('tsx/esm/api');
register();
await import('../examples/chat/server/main.js');
