// The same page with the hook, which fails if the bundler has made two copies of core.
import './browser.js';
import { useRetrieval } from 'ragtier/react';
import { createElement } from 'react';
import { createRoot } from 'react-dom/client';

const { app } = globalThis;
app.render = () =>
  new Promise((resolve) => {
    function Answer() {
      const { data, error } = useRetrieval(app.search, 'hooks');
      if (data || error) resolve(data?.[0].text ?? String(error));
      return null;
    }
    createRoot(document.createElement('div')).render(createElement(Answer));
  });
