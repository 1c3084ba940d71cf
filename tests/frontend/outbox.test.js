import assert from "node:assert/strict";
import { beforeEach, mock, test } from "node:test";
import { AFTER_PAINT_MS, Outbox } from "../../pages/frontend/shared/outbox.js";

// As in a browser, the items are the object's own properties.
class MemoryStorage {
  getItem(key) {
    return this[key] ?? null;
  }

  setItem(key, value) {
    this[key] = value;
  }

  removeItem(key) {
    delete this[key];
  }
}

beforeEach(() => {
  mock.timers.reset();
  mock.timers.enable({ apis: ["setTimeout", "Date"] });
  globalThis.window = Object.assign(new EventTarget(), { localStorage: new MemoryStorage() });
  globalThis.document = { querySelector: () => ({ dataset: {} }) };
  globalThis.MutationObserver = class {
    observe() {}
    disconnect() {}
  };
});

// An outbox, the kinds of action in each message that it has sent, and a way to answer as the server would.
function openTab(scope = "project") {
  const sent = [];
  const component = (receipts) => ({
    data: { scope, receipts: { confirmed: [], refused: {}, fault: "", ...receipts } },
    parentElement: new EventTarget(),
    setStateValue: (_, { actions }) => sent.push(actions.map(({ kind }) => kind)),
  });
  const closing = new AbortController();
  const outbox = new Outbox(component(), closing.signal, () => {});
  outbox.receive(component());
  return { outbox, sent, closing, answer: (receipts) => outbox.receive(component(receipts)) };
}

const kinds = (actions) => actions.map(({ kind }) => kind);

function wait(milliseconds) {
  for (let waited = 0; waited < milliseconds; waited += 50) mock.timers.tick(50);
}

test("a burst of actions goes as one message, and each is sent again until it is confirmed", () => {
  const { outbox, sent, answer } = openTab();
  const [save, skip] = [outbox.add({ kind: "save" }), outbox.add({ kind: "skip" })];
  wait(AFTER_PAINT_MS);
  assert.deepEqual(sent, [["save", "skip"]]);
  answer({ confirmed: [save.key] });
  wait(1000);
  assert.deepEqual(sent.slice(1), [["skip"]]);
  answer({ confirmed: [skip.key] });
  wait(60_000);
  assert.equal(sent.length, 2);
  assert.deepEqual(Object.keys(window.localStorage), []);
});

test("the waits double while the server is silent, up to 16 seconds", () => {
  const { outbox, sent } = openTab();
  outbox.add({ kind: "save" });
  wait(AFTER_PAINT_MS);
  for (const seconds of [1, 2, 4, 8, 16, 16]) {
    const before = sent.length;
    wait(seconds * 1000 - 50);
    assert.equal(sent.length, before);
    wait(50);
    assert.equal(sent.length, before + 1);
  }
});

test("a reload sends what was unconfirmed, in the order in which it was done", () => {
  const { outbox, closing } = openTab();
  for (const kind of ["save", "take back", "skip"]) outbox.add({ kind });
  closing.abort();
  // A browser lists its storage in no particular order.
  const items = Object.entries(window.localStorage).reverse();
  window.localStorage = Object.assign(new MemoryStorage(), Object.fromEntries(items));
  const { sent } = openTab();
  wait(50);
  assert.deepEqual(sent, [["save", "take back", "skip"]]);
});

test("two tabs keep each other's actions, and another project sees none", () => {
  const [one, other] = [openTab(), openTab()];
  const { key } = one.outbox.add({ kind: "save" });
  other.outbox.add({ kind: "skip" });
  one.answer({ confirmed: [key] });
  assert.deepEqual(kinds(openTab().outbox.pending), ["skip"]);
  assert.deepEqual(openTab("another project").outbox.pending, []);
});

test("a refused action is not sent again, and is kept with its reason until it is dismissed", () => {
  const { outbox, sent, answer } = openTab();
  const { key } = outbox.add({ kind: "save" });
  wait(AFTER_PAINT_MS);
  answer({ refused: { [key]: "Someone else has changed it." } });
  wait(60_000);
  assert.equal(sent.length, 1);
  const reloaded = openTab().outbox;
  assert.equal(reloaded.refused[0].refusal, "Someone else has changed it.");
  reloaded.dismiss(key);
  assert.deepEqual(openTab().outbox.refused, []);
});

test("a fault on the server loses nothing, and leaving the page asks first", () => {
  const { outbox, answer } = openTab();
  const mayLeave = () => window.dispatchEvent(new Event("beforeunload", { cancelable: true }));
  const { key } = outbox.add({ kind: "save" });
  answer({ fault: "The disk is full." });
  assert.deepEqual([outbox.fault, kinds(outbox.pending), mayLeave()], ["The disk is full.", ["save"], false]);
  answer({ confirmed: [key] });
  assert.deepEqual([outbox.fault, outbox.pending, mayLeave()], ["", [], true]);
});

test("actions are still sent where the browser forbids storage", () => {
  Object.defineProperty(window, "localStorage", {
    get() {
      throw new DOMException("Access is denied.", "SecurityError");
    },
  });
  const { outbox, sent } = openTab();
  outbox.add({ kind: "save" });
  wait(AFTER_PAINT_MS);
  assert.deepEqual(sent, [["save"]]);
});
