import { createCache } from '@ragtier/browser';

export const stacks = [
  {
    name: 'the browser',
    /** The tiers that outlive an instance. */
    stores: ['indexedDB'],
    skip: false,
    start: async () => ({ createCache, stop: async () => {} }),
  },
];
