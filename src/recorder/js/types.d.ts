// The recorder's files are joined, in the order that `../assemble.rs` lists, inside one function.
// These are that function's parameters and the types that the files share.

declare const settings: {
  /** Random for each run. Names the binding, the handshake event and our traces. */
  secret: string;
  graph: boolean;
  frameHtml: boolean;
  skipsTime: boolean;
  asksAboutSockets: boolean;
  platform: string | null;
  watch: string[];
  unwatch: string[];
};

/** The binding that carries a batch of events to Rust. */
declare function send(payload: string): void;

type AnyFunction = (...args: any[]) => any;

/** Part of an event. A list must be bare, or the page's `toJSON` would see it. */
type Field = string | number | boolean | null | Field[];

/** A place in a page's script. `id` is what events carry. */
interface Site {
  id: number;
  /** Calls so far to each watched API. Sites that differ only in their callers share it. */
  calls: Map<string, number> | null;
  /** For each API that this site has called past the cap. */
  repeats: Map<string, Repeats> | null;
}

/** A recorded call, and how many like it have followed. */
interface Repeats {
  call: number;
  count: number;
}

/** Its times are by the page's clock. */
interface Timer {
  /** For an interval, the time of any one of its runs. */
  due: number;
  delay: number;
  repeats: boolean;
  since: number;
  chain: Chain;
  /** The browser's timers that now stand for it, or null while it has none. */
  ids: number[] | null;
  /** What it takes to set it again. */
  args: unknown[];
  natives: Record<string, AnyFunction>;
  registering: Realm;
}

/** The timers of one realm that have the same callback text and delay. */
interface Chain {
  /** How many were set after the one before had fired. */
  links: number;
  due: number;
  /** How often a skip has made one due, and how many of the last such runs led to a request or a message. */
  runs: number;
  costlyRuns: number;
  lastRun: number;
}

/** Which parts of a property to wrap, and with what. */
interface Handlers {
  value?: ProxyHandler<any>;
  get?: ProxyHandler<any>;
  set?: ProxyHandler<any>;
}

/** A watched API. */
interface Api {
  name: string;
  builtin: boolean;
  settlesLater: boolean;
  answersSoon: boolean;
  loadsLater: boolean;
}

/** The target of a proxy that stands for `original`. */
interface Holder {
  original: any;
}

/** One global object: a window or a worker. */
interface Realm {
  /** The outermost window above it that shares its hub, and so outlives it, or else itself. */
  readonly eldest: Realm;
  document: Document | null;
  documentId: number;
  /** V8 hides an initial empty document's frames from other realms' stacks, and theirs from it. */
  secluded: boolean;
  send(payload: string): void;
  callSites(above: Function, depth: number): CallSite[] | null;
  invoke(native: Function, receiver: unknown, args: unknown[]): unknown;
  /** The browser runs a function only while the realm that made it is alive. These make one here. */
  adopt(callback: (event: Event) => void): (event: Event) => void;
  standIn<T extends object>(original: T, handler: ProxyHandler<any>): T;
  later(callback: () => void): void;
  trace(message: string): void;
  currentDocument(): Document;
  noticeDocument(): void;
  reportFrameHtml(): void;
  mayReopen(run: () => unknown): unknown;
  observeFromThisRealm(): void;
  beforeSkip(span: number): void;
  settle: AnyFunction;
}

interface Listener {
  id: number;
  /** Runs just before the page's callback, to say that it fires. */
  spy: (event: Event) => void;
  /** The spy runs for as long as this lives. */
  home: Realm;
  /** What the browser holds in place of the page's callback. */
  installed: any;
  /** The element whose attribute is the handler, or 0. */
  fromAttribute: number;
  /** For a handler, whose spy outlasts it: the realms that made and set it. It runs while both live. */
  needs: [Realm, Realm] | null;
}

interface CallSite {
  getScriptHash(): string;
  getFileName(): string | null | undefined;
  getFunctionName(): string | null;
  getLineNumber(): number | null;
  getColumnNumber(): number | null;
  getPosition(): number;
  isEval(): boolean;
  isAsync(): boolean;
  isConstructor(): boolean;
  toString(): string;
}

interface TreeFollowers {
  newElement(element: Element, name: string): void;
  /** It is new, or has changed. */
  attribute(element: Element, name: string): void;
  /** Its children or their text have changed. */
  children(parent: Node | null): void;
}
