/** Short names for the types that are generated from the API's OpenAPI document. */

import type { MethodResponse } from "openapi-fetch";
import { api } from "./client";
import type { components } from "./schema";

type Schemas = components["schemas"];

export type AttentionMap = Schemas["AttentionMap"];
export type AttentionRequest = Schemas["AttentionRequest"];
export type BorrowedModel = Schemas["BorrowedModelView"];
export type Checkpoint = Schemas["CheckpointView"];
export type Corpus = Schemas["CorpusView"];
export type LanguagePair = Version["directions"][number];
export type DocumentTask = Schemas["DocumentView"];
export type EditingDay = Schemas["EditingDay"];
export type Erasure = Schemas["ErasureView"];
export type Histogram = Schemas["Histogram"];
// Not `Schemas["JobView"]`, because the client types the pairs in a result as arrays of any length.
export type Job = MethodResponse<typeof api, "get", "/api/v1/jobs/{id}">;
export type Key = Schemas["KeyView"];
export type FieldError = Schemas["FieldError"];
export type Loan = Schemas["LoanView"];
export type Match = Schemas["Match"];
export type Memory = Schemas["MemoryView"];
/** An entry has a `similarity` if it was found by a text that is like its source. */
export type MemoryEntry = Schemas["EntryView"] & { similarity?: number };
export type EntryTexts = Pick<MemoryEntry, "source" | "target" | "context">;
export type MemoryImport = Schemas["MemoryImportView"];
export type Member = Schemas["MemberView"];
export type Model = Schemas["ModelView"];
export type Person = Schemas["PersonView"];
export type Point = Schemas["PointView"];
export type Problem = Schemas["Problem"];
export type Project = Schemas["ProjectView"];
export type Role = Member["role"];
export type Scope = Key["scopes"][number];
export type Session = Schemas["SessionView"];
export type Suggestion = Schemas["WaitingSuggestion"];
export type Translation = Schemas["ServedTranslation"];
export type TranslationWarning = Schemas["TranslationWarning"];
export type Upload = Schemas["FileView"];
export type Version = Schemas["VersionView"];
export type Worker = Schemas["WorkerView"];

export type Curves = Record<string, Point[]>;

// Jobs' results, and their parts.
export type AttackedSentence = Schemas["AttackedSentence"];
export type AttackFigures = Schemas["AttackFigures"];
export type AttackResult = Schemas["AttackResult"];
export type CleaningResult = Schemas["CleaningReport"];
export type ComparedScore = Schemas["ComparedScore"];
export type DroppedPair = Schemas["DroppedPair"];
export type EvaluatedSentence = Schemas["EvaluatedSentence"];
export type EvaluatedSystem = Schemas["EvaluatedSystem"];
export type EvaluateResult = Schemas["EvaluateResult"];
export type GateVerdict = Schemas["GateVerdict"];
export type HardeningResult = Schemas["HardeningReport"];
export type MetricScore = Schemas["MetricScore"];
export type TranslateResult = Schemas["TranslateResult"];
export type TuneResult = Schemas["TuneResult"];
export type TuningBase = Schemas["TuningBase"];
