/**
 * Makes every action safe to repeat. An action keeps its `Idempotency-Key` until it is known to have been carried out,
 * even across a reload, so pressing its button again after a lost answer only fetches that answer.
 */

const STORAGE_KEY = "unsettled actions";
const KEPT_MILLISECONDS = 3_600_000; // after that, the same action is taken to be meant anew

/** These only compute an answer, or sign in. */
const NO_ACTION = /^\/api\/v1\/(translate|score|attention|jobs\/check|(images|language-models|session)(\/.*)?)$/;

export interface Action {
  method: string;
  path: string;
  /** Of its query and its body. */
  checksum: number;
  idempotencyKey: string;
  sentAt: number;
}

export const isAction = (method: string, url: URL) => method !== "GET" && !NO_ACTION.test(url.pathname);

/** Returns the action to send, with the key that it had before if it is unsettled. */
export function begin(method: string, url: URL, body: Uint8Array): Action {
  const checksum = fnv1a(body, fnv1a(new TextEncoder().encode(url.search)));
  const request = { method, path: url.pathname, checksum };
  const isSame = (other: Action) =>
    other.method === method && other.path === url.pathname && other.checksum === checksum;
  const actions = unsettled();
  const action = { ...request, idempotencyKey: actions.find(isSame)?.idempotencyKey ?? newKey(), sentAt: Date.now() };
  keep([...actions.filter((other) => !isSame(other)), action]);
  return action;
}

/** Takes note of an action's answer. Any refusal but a conflict leaves open what became of an earlier try. */
export function settle(action: Action, status: number): void {
  const succeeded = status >= 200 && status < 300;
  if (!succeeded && status !== 409) return;
  const others = unsettled().filter((other) => other.idempotencyKey !== action.idempotencyKey);
  keep(others.filter((other) => !(succeeded && supersedes(action, other))));
}

/** After a promotion, another rollback is meant anew. After one new document, another may still be a repeat. */
function supersedes(later: Action, earlier: Action): boolean {
  const [laterCollection, laterItem] = later.path.split("/").slice(3);
  const [earlierCollection, earlierItem] = earlier.path.split("/").slice(3);
  if (laterCollection !== earlierCollection) return false;
  return earlierItem === undefined ? later.method === "DELETE" : (laterItem ?? earlierItem) === earlierItem;
}

function unsettled(): Action[] {
  const actions = JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? "[]") as Action[];
  return actions.filter(({ sentAt }) => Date.now() - sentAt < KEPT_MILLISECONDS);
}

function keep(actions: Action[]) {
  sessionStorage.setItem(STORAGE_KEY, JSON.stringify(actions));
}

// A page on plain HTTP has neither `crypto.randomUUID` nor `crypto.subtle`.
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** The FNV-1a hash. If two requests should share one, the service tells them apart and refuses the second. */
function fnv1a(bytes: Uint8Array, start = 0x811c9dc5): number {
  return bytes.reduce((hash, byte) => Math.imul(hash ^ byte, 0x01000193), start);
}
