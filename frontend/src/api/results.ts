/** Jobs' results and artifacts. The API passes them on as the jobs wrote them, so OpenAPI does not describe them. */

export type Scores = Record<"bleu" | "chrf", number>;

/** A result that does not say whether it is raw was stored by release 0.1, which measured only the raw model. */
interface MaybeRaw {
  raw?: boolean;
}

export const isRaw = (result: MaybeRaw) => result.raw ?? true;

/** By cause. A result without it is from a release that left no sentence out. */
export type LeftOut = Record<string, number>;

export interface Gate extends MaybeRaw {
  promoted: boolean;
  against: string | null;
  reason: string;
  checks: { corpus: string; passed: boolean; warnings: string[]; left_out?: LeftOut }[];
}

export interface Hardening {
  corpus: string;
  sentences?: number;
  left_out?: LeftOut;
  attack: { kind: string };
  models: Record<
    string,
    {
      job: string;
      step?: number;
      warnings?: string[];
      clean: Scores;
      attacked: Scores;
      replayed?: Scores;
      won_back?: number | null;
      clean_cost?: number;
    }
  >;
}

export interface TuningBase {
  score: number;
  won: boolean;
  replayed?: { corpus: string; pairs: number }[];
  interpolation?: number;
  domain?: { corpora: string[]; pairs: number; before: Record<string, number>; after: Record<string, number> } | null;
}

export interface TrainingResult {
  best: { step: number; averaged: boolean; metric: string; score: number };
  minutes: number;
  parameters: number;
  base?: TuningBase;
  hardening?: Hardening;
}

export interface TranslateResult extends MaybeRaw {
  corpus: string;
  pairs: number;
  dropped: Record<string, number>;
  warning_counts?: Record<string, number>;
}

export interface Damage {
  attacked: Scores;
  corpus_decrease: Scores;
  source_chrf: number | null;
  success_rate: number | null;
  edit_rate: number;
  /** Through the pipeline that serves the model, for noise. All other figures are of the raw model. */
  served?: { clean: Scores; attacked: Scores; corpus_decrease: Scores } | null;
}

export interface AttackResult extends Damage {
  model: string;
  method: string;
  space: "text" | "embedding";
  sentences: number;
  left_out?: LeftOut;
  clean: Scores;
  p_value: Scores;
  warnings: string[];
  by_kind?: Record<string, Damage>;
  curve?: (Damage & { method: string; rate?: number; max_edits?: number })[];
  baseline?: Damage & { method: string; p_value: Scores };
}

export interface AttackedSentence {
  line: number;
  attack: string;
  source: string;
  perturbed: string | null;
  reference: string;
  clean_output: string;
  attacked_output: string;
  served_attacked_output?: string | null;
  edits: number;
  source_chrf: number | null;
  relative_decrease: number;
}

export interface TestedScore {
  score: number;
  interval: [number, number];
  signature: string;
  difference?: number;
  p_value?: number;
  significant?: boolean;
}

export interface System {
  name: string;
  model?: string;
  warning_counts?: Record<string, number>;
  terms?: { total: number; used: number; share: number | null } | null;
  scores: Record<string, TestedScore>;
  rerank?: { model: string; weight: number; tried: Record<string, number>[] };
  by_length: ({ min_words: number; max_words: number | null; sentences: number } & Record<string, number>)[];
  warnings: string[];
}

export interface EvaluationResult extends MaybeRaw {
  glossary?: { id: string; name: string } | null;
  sentences: number;
  left_out?: LeftOut;
  systems: System[];
}

export interface EvaluatedSentence {
  line: number;
  source: string;
  references: string[];
  outputs: string[];
  chrf: number[];
  warnings?: string[][];
}

export const RAW_SCORES = "The scores are of the raw model, without the pipeline that serves it.";
