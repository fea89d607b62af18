// The data that `html.rs` and `view.rs` put into their pages. The rows of listings have the keys of `--json`.

interface Finding {
  rule: string;
  summary: string;
  party: string;
  phase: string;
  time: number;
  evidence: string[];
  cause: string[];
  cause_id: string | null;
}

interface CookieBrief {
  id: string;
  name: string;
  domain: string;
  party: string;
  owner: string | null;
  purpose: string | null;
  lifetime: number | null;
  phase: string;
}

interface Contact {
  party: string;
  owner: string | null;
  categories: string[];
  requests: number;
}

/** Its lists hold indices into the report's other tables. */
interface PageRow {
  url: string;
  title: string;
  status: string;
  incomplete: boolean;
  consent: string;
  views: string[];
  findings: number[];
  parties: number[];
  cookies: number[];
  part: number;
}

interface PageDetails {
  live: string;
  files: [label: string, path: string][];
  screenshot: string | null;
  graphs: { view: string | null; gaps: string[]; findings: Finding[]; cookies: CookieBrief[]; parties: Contact[] }[];
  facts: [label: string, value: string][];
  /** HTML that holds no markup of the page's own. */
  content: string;
  lists: [heading: string, lines: [text: string, url: string][]][];
}

interface ReportData {
  pages: PageRow[];
  tables: {
    parties: (Contact & { pages: number })[];
    owners: { owner: string; pages: number }[];
    cookies: (CookieBrief & { pages: number })[];
    findings: string[];
  };
}

interface Reference {
  id: string | null;
  name: string;
}

interface Cause extends Reference {
  relation: string;
}

type Listing = "findings" | "parties" | "cookies" | "flows" | "storage" | "scripts" | "requests" | "frames";

/** A row of any listing, as the viewer lists it. */
interface Entry {
  id: string;
  listing: Listing;
  name: string;
  row: Record<string, any>;
}

type Action = [edge: number, time: number, verb: string, detail: string, position: number | null];

interface ViewerData extends Record<Listing, Record<string, any>[]> {
  /** By graph id, as far as the next request, script or document. */
  causes: Record<string, Cause[]>;
  /** For an edge that a finding names, its action and the place of that among all actions. */
  evidence: Record<string, [place: number, action: Action]>;
  actions_in_a_part: number;
  timeline: { step: number; lanes: Record<string, number[]> };
  consent: { answer: string; time: number } | null;
}
