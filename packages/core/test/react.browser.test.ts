import { createCache, memoryChangeLog } from '@ragtier/core';
import { useRetrieval } from '@ragtier/core/react';
import { manualClock } from '@ragtier/core/testing';
import { Activity, act, createElement, StrictMode } from 'react';
import { createRoot, hydrateRoot } from 'react-dom/client';
import { renderToString } from 'react-dom/server';
import { describe, expect, onTestFinished, test, vi } from 'vitest';

globalThis.IS_REACT_ACT_ENVIRONMENT = true;

/** Lets the cache's promises and turns run out. */
const settle = (step = () => {}) =>
  act(async () => {
    await step();
    for (let turn = 0; turn < 3; turn++) await new Promise((resolve) => setTimeout(resolve));
  });

/** A component over a retriever whose loads the test answers by hand. */
function setUp({ cacheOptions = {}, options = {}, wrap = (child) => child } = {}) {
  const clock = manualClock();
  const cache = createCache({ name: 'react', clock, indexLag: 0, ...cacheOptions });
  const loads = [];
  const search = cache.retriever(
    'faq',
    (query, params, context) =>
      new Promise((resolve, reject) => loads.push({ query, params, context, resolve, reject })),
    { documents: (ids) => ids, ...options },
  );
  const renders = [];
  function Results({ query = 'q', topK = 5, call }) {
    const result = useRetrieval(search, query, { topK }, call);
    renders.push(result);
    return createElement('p', null, result.data?.join() ?? (result.isLoading ? 'loading' : 'nothing'));
  }
  const container = document.createElement('div');
  const root = createRoot(container);
  onTestFinished(async () => {
    await act(() => root.unmount());
    await cache.close();
  });
  return {
    cache,
    search,
    loads,
    renders,
    Results,
    text: () => container.textContent,
    render: (props = {}) => settle(() => root.render(wrap(createElement(Results, props), props))),
    unmount: () => settle(() => root.render(null)),
    answer: (value) => settle(() => loads.at(-1).resolve(value)),
    fail: (error) => settle(() => loads.at(-1).reject(error)),
    advance: (by) => settle(() => clock.advance(by)),
  };
}

async function showing(value, setup) {
  const app = setUp(setup);
  await app.render();
  await app.answer(value);
  return app;
}

describe('requests', () => {
  test('loads once in StrictMode, however often inline params are made anew', async () => {
    const app = setUp({ wrap: (child) => createElement(StrictMode, null, child) });
    await app.render();
    expect(app.text()).toBe('loading');
    await app.answer(['a']);
    const shown = app.renders.at(-1);
    await app.render();
    expect(app.renders.at(-1)).toBe(shown);
    expect(shown).toMatchObject({ data: ['a'], isLoading: false, isStale: false, source: 'origin' });
    expect(app.loads).toHaveLength(1);
  });

  test('aborts a superseded query and ignores its late answer', async () => {
    const app = setUp();
    await app.render({ query: 'first' });
    await app.render({ query: 'second' });
    expect(app.loads.map((load) => load.context.signal.aborted)).toEqual([true, false]);
    await settle(() => app.loads[0].resolve(['late']));
    expect(app.text()).toBe('loading');
    await app.unmount();
    expect(app.loads[1].context.signal.aborted).toBe(true);
  });

  test.each([
    { query: 'other' },
    { query: null },
    { topK: 6 },
    { call: { scope: 'bob' } },
    { call: { scope: undefined } },
  ])('no render shows the earlier result after a switch to %j', async (next) => {
    const app = setUp();
    const call = { scope: 'ann' };
    await app.render({ call });
    await app.answer(['secret']);
    app.renders.length = 0;
    await app.render({ call, ...next });
    expect(new Set(app.renders.map((render) => render.data))).toEqual(new Set([undefined]));
  });

  test('reports a refused request as its error, and loads nothing', async () => {
    const app = setUp({ options: { requireScope: true } });
    await app.render();
    expect(app.renders.at(-1).error.message).toMatch(/scope/);
    expect([app.text(), app.loads]).toEqual(['nothing', []]);
  });

  test('an error waits for retry', async () => {
    const app = setUp();
    await app.render();
    await app.fail(new Error('down'));
    await app.advance('1h');
    expect([app.renders.at(-1).error.message, app.loads.length]).toEqual(['down', 1]);
    await settle(app.renders.at(-1).retry);
    await app.answer(['a']);
    expect(app.renders.at(-1)).toMatchObject({ data: ['a'], error: undefined });
  });

  test('a retriever made in each render loads once, and later loads use the latest', async () => {
    const { cache } = setUp();
    const tokens = [];
    function Inline({ token }) {
      useRetrieval(
        cache.retriever('inline', () => [tokens.push(token)]),
        'q',
      );
      return null;
    }
    const root = createRoot(document.createElement('div'));
    for (const token of ['old', 'new']) await settle(() => root.render(createElement(Inline, { token })));
    await settle(() => cache.expireAll());
    expect(tokens).toEqual(['old', 'new']);
    await settle(() => root.unmount());
  });

  test('renders on a server without loading, and hydrates although the client has the result', async () => {
    const app = await showing(['a']);
    const container = document.createElement('div');
    renderToString(createElement(app.Results, { query: 'unseen' }));
    container.innerHTML = renderToString(createElement(app.Results));
    expect(container.textContent).toBe('loading');
    const onRecoverableError = vi.fn();
    let root = { unmount() {} };
    await settle(() => {
      root = hydrateRoot(container, createElement(app.Results), { onRecoverableError });
    });
    await settle();
    expect([container.textContent, app.loads.length]).toEqual(['a', 1]);
    expect(onRecoverableError).not.toHaveBeenCalled();
    await settle(() => root.unmount());
  });
});

describe('changes', () => {
  test.each([
    ['removed', (app) => app.cache.documents.removed('a')],
    ['updated', (app) => app.cache.documents.updated('a')],
    ['cleared', (app) => app.cache.clear()],
    ['deleted', (app) => app.search.delete('q', { topK: 5 })],
  ])('a result that is %s goes at once, and stays gone if the reload fails', async (_, change) => {
    const app = await showing(['a']);
    await settle(() => change(app));
    expect([app.text(), app.loads.length]).toEqual(['loading', 2]);
    await app.fail(new Error('down'));
    expect(app.text()).toBe('nothing');
  });

  test('an outdated result stays, marked, until its reload lands or a removal drops it', async () => {
    const app = await showing(['a']);
    await settle(() => app.cache.documents.added('b'));
    expect(app.renders.at(-1)).toMatchObject({ data: ['a'], isStale: true, isLoading: true });
    await settle(() => app.cache.documents.removed('a'));
    expect(app.text()).toBe('loading');
    await app.answer(['b']);
    expect(app.renders.at(-1)).toMatchObject({ data: ['b'], isStale: false, isLoading: false });
    expect(app.loads).toHaveLength(2);
  });

  test('unrelated changes and plain expiry cause no render', async () => {
    const app = await showing(['a'], { cacheOptions: { indexLag: '5s' }, options: { scope: 'ann' } });
    app.renders.length = 0;
    await settle(async () => {
      await app.cache.documents.removed('b');
      await app.cache.documents.added('c', { scope: 'bob' });
      await app.cache.clear({ scope: 'bob' });
      await app.cache.set('key', 1);
    });
    await app.advance('2h');
    expect([app.renders, app.loads.length]).toEqual([[], 1]);
  });

  test('a result that cites a document removed during its load is never shown', async () => {
    const app = setUp();
    await app.render();
    await settle(() => app.cache.documents.removed('a'));
    await app.answer(['a', 'b']);
    await app.answer(['b']);
    expect(app.renders.flatMap((render) => render.data ?? [])).toEqual(['b']);
  });

  test('a result outdated during its load is loaded again', async () => {
    const app = setUp();
    await app.render();
    await settle(() => app.cache.documents.added('b'));
    await app.answer(['a']);
    expect(app.renders.at(-1).isStale).toBe(true);
    await app.answer(['a', 'b']);
    expect(app.text()).toBe('a,b');
  });

  test.each([
    ['removed', 'a', 'loading'],
    ['added', 'b', 'a'],
  ])('reads once more when the indexLag of a document %s ends', async (kind, id, meanwhile) => {
    const app = await showing(['a'], { cacheOptions: { indexLag: '5s' } });
    await settle(() => app.cache.documents[kind](id));
    await app.answer(['a']);
    await app.advance(4999);
    expect(app.loads).toHaveLength(2);
    await app.advance(1);
    expect(app.text()).toBe(meanwhile);
    await app.answer(['b']);
    await app.advance('1m');
    expect([app.text(), app.loads.length]).toEqual(['b', 3]);
  });

  test('a load that outlasts the indexLag of a removal does not show the document', async () => {
    const app = await showing(['a'], { cacheOptions: { indexLag: '5s' } });
    await settle(() => app.cache.documents.removed('a'));
    await app.advance('6s');
    await app.answer(['a']);
    expect([app.text(), app.loads.length]).toEqual(['loading', 3]);
  });

  test('a stale first answer is replaced, and a failing origin is not asked again', async () => {
    const app = await showing(['a'], { options: { ttl: '1m', staleWhileRevalidate: '1h' } });
    app.cache.on('error', () => {});
    const remountLater = async () => {
      await app.unmount();
      await app.advance('2m');
      await app.render();
    };
    await remountLater();
    expect(app.renders.at(-1)).toMatchObject({ data: ['a'], isStale: true, isLoading: true });
    await app.answer(['b']);
    expect(app.renders.at(-1)).toMatchObject({ data: ['b'], isStale: false });
    await remountLater();
    await app.fail(new Error('down'));
    await app.advance('1m');
    expect(app.renders.at(-1)).toMatchObject({ data: ['b'], isStale: true, isLoading: false });
    expect(app.loads).toHaveLength(3);
    await settle(() => app.cache.documents.removed('b'));
    expect(app.text()).toBe('loading');
  });

  test.each([
    ['has no ttl', { ttl: 0 }, ['a']],
    ['cannot be stored', { documents: ['a'] }, [() => {}]],
  ])('a result that %s loads once, and still goes with its document', async (_, options, value) => {
    const app = setUp({ options });
    app.cache.on('error', () => {});
    await app.render();
    await app.answer(value);
    await app.advance('1m');
    expect([app.renders.at(-1).data, app.loads.length]).toEqual([value, 1]);
    await settle(() => app.cache.documents.removed('a'));
    expect(app.text()).toBe('loading');
  });

  test('a loader that outdates its own result is called ever more rarely', async () => {
    const app = setUp();
    await app.render();
    for (let second = 0, answered = 0; second < 40; second++) {
      if (answered < app.loads.length) {
        answered = app.loads.length;
        await settle(() => app.cache.documents.added('b'));
        await app.answer(['a']);
      } else await app.advance('1s');
    }
    expect(app.loads.length).toBeLessThan(12);
    expect(app.text()).toBe('a');
  });

  test('a hidden Activity does not come back with a removed document', async () => {
    const wrap = (child, { mode = 'visible' }) => createElement(Activity, { mode }, child);
    const app = await showing(['a'], { wrap });
    await app.render({ mode: 'hidden' });
    await settle(() => app.cache.documents.removed('a'));
    expect(app.text()).toBe('loading');
    await app.render();
    await app.answer(['b']);
    expect(app.text()).toBe('b');
  });
});

describe('a log that is cut', () => {
  async function cuttable(maxChangeLag) {
    const log = memoryChangeLog();
    const link = { isCut: false };
    const changeLog = {
      name: 'log',
      append: (...args) => log.append(...args),
      read: (place) => (link.isCut ? Promise.reject(new Error('cut')) : log.read(place)),
      watch() {},
      async close() {},
    };
    const app = await showing(['a'], { cacheOptions: { changeLog, maxChangeLag } });
    app.cache.on('error', () => {});
    return { ...app, link };
  }

  test.each([
    ['30s', '30s'],
    [0, '1s'],
  ])('with a maxChangeLag of %s, hides a result within %s and reads again', async (maxChangeLag, bound) => {
    const app = await cuttable(maxChangeLag);
    app.renders.length = 0;
    for (let i = 0; i < 8; i++) await app.advance('10s');
    expect(app.renders).toEqual([]);
    app.link.isCut = true;
    await app.advance(bound);
    expect([app.text(), app.loads.length]).toEqual(['loading', 2]);
    await app.answer(['b']);
    await app.advance(900);
    expect([app.text(), app.loads.length]).toEqual(['b', 2]);
    await app.advance(bound);
    expect([app.text(), app.loads.length]).toEqual(['loading', 3]);
  });

  test('with a maxChangeLag of Infinity, leaves the result', async () => {
    const app = await cuttable(Infinity);
    app.link.isCut = true;
    await app.advance('10m');
    expect([app.text(), app.loads.length]).toEqual(['a', 1]);
  });
});
