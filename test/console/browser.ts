import { type Browser, chromium, type Page } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { gate } from '../relay/scene.ts';
import { startCommand } from '../support/command.ts';
import { requirePackage } from '../support/install.ts';

const FLAGS = ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update'];

/** Set CHROMIUM to use another browser of its family. */
export function useChromium(): (url: string) => Promise<Page> {
  let browser: Browser;
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath: requirePackage('chromium-headless-shell'), args: FLAGS });
  });
  afterAll(() => browser.close());
  return (url) => openPage(browser, url);
}

/** Starts the built command, and returns the address that it prints. */
export async function startUi(env: Record<string, string>, ...flags: string[]): Promise<string> {
  const { output } = startCommand(['ui', '--no-open', ...flags], env);
  await expect.poll(() => output.stdout || output.stderr).toMatch(/^http:.*\n/);
  return output.stdout.trim();
}

/** Opens a page. The test fails if it throws, breaks the content security policy or asks another host for anything. */
async function openPage(browser: Browser, url: string): Promise<Page> {
  const page = await browser.newPage({ timezoneId: 'Europe/Berlin' });
  const faults: string[] = [];
  page.on('pageerror', (error) => faults.push(error.stack));
  page.on('console', (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
  page.on('request', (request) => new URL(request.url()).origin !== new URL(url).origin && faults.push(request.url()));
  onTestFinished(async () => {
    await page.unrouteAll({ behavior: 'ignoreErrors' });
    await page.close();
    expect(faults).toEqual([]);
  });
  page.on('dialog', (dialog) => dialog.accept());
  await page.clock.install();
  await page.goto(url);
  return page;
}

/** A view's address, with the token. */
export const viewAt = (address: string, view: string): string => address.replace('/#', `${view}#`);

export const link = (page: Page, name: string | RegExp) => page.getByRole('link', { name, exact: true }).first();
export const button = (page: Page, name: string | RegExp) => page.getByRole('button', { name, exact: true }).first();
export const sees = (page: Page, text: string, within = 'main') =>
  expect.poll(() => page.locator(within).textContent()).toContain(text);

/** Answers the open dialog from the keyboard, and closes it once it reports `outcome`. */
export async function confirm(page: Page, question: string, outcome: string, { close = true } = {}): Promise<void> {
  await sees(page, question, 'dialog');
  await page.locator('dialog [type=submit]').press('Enter');
  await sees(page, outcome, 'dialog');
  if (close) await page.keyboard.press('Escape');
}

/** Delays the page's requests until the returned function is called. Its `held` resolves once one is waiting. */
export async function holdRequests(page: Page) {
  const [held, released] = [gate(), gate()];
  await page.route('**/api/ask', (route) => {
    held.open();
    return released.opened.then(() => route.fallback());
  });
  return Object.assign(released.open, { held: held.opened });
}
