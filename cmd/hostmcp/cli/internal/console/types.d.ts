// The JSON that the console sends. Each type has the name of its Go struct.

interface Overview {
  version: string;
  ready: boolean;
  servers?: ServerRow[];
  questions?: QuestionRow[];
  changes?: ChangeRow[];
  jobs?: JobRow[];
  grants?: GrantRow[];
  problems?: string[];
  records: number;
}

interface ServerRow { project: string; address: string; pid: number; log: string; outdated: boolean }
interface QuestionRow { id: string; project: string; caller: string; tool: string; summary: string; expires: string }
interface ChangeRow { id: string; project: string; kind: string; title: string }
interface JobRow { id: string; project: string; caller: string; tool: string; target: string; command: string; started: string }
interface GrantRow { id: string; project: string; caller: string; tool: string; summary: string; by: string; once: boolean; expires: string }

interface Field { label: string; value: string }
interface TextLine { kind: string; text: string; old?: number; new?: number }
interface RequestView { fields: Field[]; warnings?: string[] }
interface QuestionView { id: string; tool: string; requests?: RequestView[]; preview?: TextLine[]; about: Field[]; arguments: string; folded: boolean }
interface ChangeView { id: string; project: string; kind: string; title: string; lines?: TextLine[]; problem: string }
interface RecordView { time: string; type: string; fields?: Field[] }

interface CallRow {
  id: number;
  time: string;
  project: string;
  caller: string;
  tool: string;
  containers?: string[];
  target: string;
  summary: string;
  result: string;
  error: string;
  answer: string;
  exitCode?: number;
  millis: number;
  count: number;
}

interface Page {
  rows?: CallRow[];
  matches: number;
  newer: number;
  older: string;
  dropped: boolean;
  projects?: string[];
  callers?: string[];
  containers?: string[];
}
