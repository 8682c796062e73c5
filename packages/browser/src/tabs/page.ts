export interface PageWatcher {
  /** The page is being left, or is about to run no code at all (`frozen`). May be called twice in a row. */
  pause(frozen: boolean): void;
  /** The page is back, and may have missed anything. */
  resume?(): void;
}

/** Follows the page's life cycle until the function it gives is called. Does nothing in a worker. */
export function watchPage({ pause, resume }: PageWatcher): () => void {
  if (typeof document === 'undefined' || typeof addEventListener === 'undefined') return () => {};
  let isLeft = false;
  const leave = () => {
    isLeft = true;
    pause(false);
  };
  const restore = () => {
    if (isLeft) resume?.();
    isLeft = false;
  };
  const listeners: [EventTarget, string, () => void][] = [
    [window, 'pagehide', leave],
    [window, 'pageshow', restore],
    [document, 'freeze', () => pause(true)],
    [document, 'resume', () => resume?.()],
    // Safari suspends a hidden page without saying so.
    [document, 'visibilitychange', () => document.visibilityState === 'visible' && resume?.()],
  ];
  for (const [target, type, listener] of listeners) target.addEventListener(type, listener);
  return () => {
    for (const [target, type, listener] of listeners) target.removeEventListener(type, listener);
  };
}
