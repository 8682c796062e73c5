import { openDexie } from './dexie.ts';
import type { OpenStore } from './store.ts';

export const open: OpenStore = (name) => openDexie(name, true);
