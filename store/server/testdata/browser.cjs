// Takes a user's ways through the pages of newPageRig, in a real browser.
"use strict";
const assert = require("node:assert/strict");
const { chromium } = require("playwright-core");

const [executablePath, site, account, contract, asset] = process.argv.slice(2);
const searches = ["", account, contract, asset, `${asset} XLM`, `${contract} key7`];

async function visit(browser, options, way) {
  const context = await browser.newContext(options);
  const page = await context.newPage();
  const faults = [];
  page.setDefaultTimeout(20000);
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.message));
  await context.route((url) => url.origin !== site, (route) => {
    faults.push(`a request to ${route.request().url()}`);
    return route.abort();
  });
  await page.goto(site);
  await way(page);
  assert.deepEqual(faults, [], way.name);
  await context.close();
}

const open = (page, search) => page.goto(`${site}/?q=${encodeURIComponent(search)}`);
const shows = (page, selector, text) => page.locator(selector).filter({ hasText: text }).first().waitFor();

async function homeFollowsTheFeed(page) {
  await page.evaluate(() => { window.stayed = true; });
  const before = await page.textContent(".standing");
  await page.locator(".standing").filter({ hasNotText: before }).waitFor({ timeout: 8000 }); // sooner than without the feed
  assert.ok(await page.evaluate(() => window.stayed));
}

async function aContractByKeyboard(page) {
  for (const key of ["Tab", "Tab", "Tab"]) await page.keyboard.press(key);
  await page.keyboard.type(contract);
  await page.keyboard.press("Enter");
  await shows(page, "#functions", "transfer");
  await page.getByRole("link", { name: "Next page" }).press("Enter");
  await shows(page, "#storage", "(instance)");
  assert.equal(await page.locator("#storage .tree dd").first().isVisible(), false);
  await page.locator("#storage summary").first().press("Enter");
  await page.locator("#storage .tree dd").first().waitFor();
  await page.getByLabel("For", { exact: true }).fill("2d");
  await page.keyboard.press("Enter");
  await shows(page, "#keep-it-alive code", "--for 2d");
  await shows(page, "#keep-it-alive dd", " XLM");
}

async function anAccountInThePast(page) {
  await open(page, account);
  await shows(page, "#holdings", "6.0000000");
  await page.goto(site);
  await page.getByLabel("Ledger or time").fill("2");
  await page.getByLabel("Search").fill(account);
  await page.keyboard.press("Enter");
  await shows(page, "#holdings", "5.0000000");
  await page.locator("#holdings").getByRole("link", { name: asset }).click();
  await shows(page, "#largest-holders", account);
  await shows(page, ".banner", "from the past");
  const [download] = await Promise.all([page.waitForEvent("download"), page.locator("#largest-holders").getByRole("link", { name: "CSV" }).click()]);
  assert.match(require("node:fs").readFileSync(await download.path(), "utf8"), new RegExp(`^holder,.*\\n${account},`));
  await page.getByRole("link", { name: "A001 / XLM" }).click();
  await page.locator(".depth svg").waitFor();
  await page.getByRole("link", { name: "Back to the present" }).click();
  await page.locator("body:not(.past)").waitFor();
}

async function everyPageFitsAndIsInert(page) {
  for (const search of searches) {
    await open(page, search);
    const seen = await page.evaluate(() => ({
      overflows: [document.documentElement, ...document.querySelectorAll("section")].some((part) => part.scrollWidth > part.clientWidth),
      images: document.querySelectorAll("main img").length,
      isDark: Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]) < 128,
      wantsDark: matchMedia("(prefers-color-scheme: dark)").matches,
    }));
    assert.deepEqual(seen, { overflows: false, images: 0, isDark: seen.wantsDark, wantsDark: seen.wantsDark }, search);
  }
}

(async () => {
  const args = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"];
  const browser = await chromium.launch({ executablePath, args });
  try {
    await visit(browser, {}, homeFollowsTheFeed);
    await visit(browser, { javaScriptEnabled: false }, aContractByKeyboard);
    await visit(browser, { javaScriptEnabled: false }, anAccountInThePast);
    await visit(browser, { colorScheme: "light" }, everyPageFitsAndIsInert);
    await visit(browser, { viewport: { width: 768, height: 1000 } }, everyPageFitsAndIsInert);
    await visit(browser, { colorScheme: "dark", viewport: { width: 360, height: 700 } }, everyPageFitsAndIsInert);
  } finally {
    await browser.close();
  }
})();
