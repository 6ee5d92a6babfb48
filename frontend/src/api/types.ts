/** Short names for the types that are generated from the API's OpenAPI document. */

import type { components } from "./schema";

type Schemas = components["schemas"];

export type AttentionMap = Schemas["AttentionMap"];
export type AttentionRequest = Schemas["AttentionRequest"];
export type Checkpoint = Schemas["CheckpointView"];
export type Corpus = Schemas["CorpusView"];
export type LanguagePair = Version["directions"][number];
export type DocumentTask = Schemas["DocumentView"];
export type Histogram = Schemas["Histogram"];
export type Job = Schemas["JobView"];
export type Key = Schemas["KeyView"];
export type FieldError = Schemas["FieldError"];
export type Model = Schemas["ModelView"];
export type Point = Schemas["PointView"];
export type Problem = Schemas["Problem"];
export type Scope = Key["scopes"][number];
export type Session = Schemas["SessionView"];
export type Translation = Schemas["ServedTranslation"];
export type TranslationWarning = Schemas["TranslationWarning"];
export type Upload = Schemas["FileView"];
export type Version = Schemas["VersionView"];
export type Worker = Schemas["WorkerView"];

export type Curves = Record<string, Point[]>;
