import 'uplot/dist/uPlot.min.css';
import './styles/base.css';
import './styles/layout.css';
import './styles/components.css';
import './styles/dialog.css';
import './styles/tables.css';
import { render } from 'preact';
import { openSession, SessionContext } from './api.ts';
import { ActionDialog } from './components/action-dialog.tsx';
import { Loaded, Text } from './components/basics.tsx';
import { keepFocus, searchOnSlash } from './keyboard.ts';
import { refresh, useQuery } from './query.ts';
import { useLocation } from './router.ts';
import { OutboxFrame } from './views/outbox-frame.tsx';
import { Overview } from './views/overview.tsx';

function setTheme(theme: string | null): void {
  if (theme) localStorage.setItem('theme', theme);
  document.documentElement.style.colorScheme = theme ?? '';
}

function toggleTheme(): void {
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  setTheme((localStorage.getItem('theme') ?? system) === 'dark' ? 'light' : 'dark');
  dispatchEvent(new Event('theme'));
}

function Page({ url: { pathname, searchParams } }: { url: URL }) {
  // A pattern stands for many outboxes. A star in quotes is part of a name.
  const isPattern = searchParams
    .get('table')
    ?.replace(/"[^"]*"/g, '')
    .includes('*');
  if (pathname === '/' || isPattern) return <Overview />;
  return <OutboxFrame view={pathname.slice(1)} params={searchParams} />;
}

function App() {
  const url = useLocation();
  const session = useQuery('session', openSession);
  return (
    <>
      <a class="skip" href="#main">
        Skip to the content
      </a>
      <header class="top">
        <a class="brand" href="/">
          <img src="/icon.svg" alt="" width={24} height={24} />
          outbox-relay
        </a>
        <span class="target" title={session.data?.target}>
          {session.data && <Text>{session.data.target}</Text>}
        </span>
        <button type="button" class="theme" aria-label="Switch between light and dark" onClick={toggleTheme} />
      </header>
      <main id="main" tabIndex={-1}>
        {session.data ? (
          <SessionContext.Provider value={session.data}>
            <Page url={url} />
          </SessionContext.Provider>
        ) : (
          <Loaded query={session}>{() => null}</Loaded>
        )}
      </main>
      <ActionDialog />
    </>
  );
}

addEventListener('keydown', searchOnSlash);
keepFocus();
// A new start's address, pasted into an old tab, changes only the fragment.
addEventListener('hashchange', refresh);
setTheme(localStorage.getItem('theme'));
render(<App />, document.body);
