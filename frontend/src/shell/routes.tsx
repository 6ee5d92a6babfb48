import type { RouteObject } from "react-router";
import { ComparePage } from "../compare/ComparePage";
import { CorporaPage } from "../corpora/CorporaPage";
import { CorpusPage } from "../corpora/CorpusPage";
import { DocumentsPage } from "../documents/DocumentsPage";
import { GlossariesPage } from "../glossaries/GlossariesPage";
import { GlossaryPage } from "../glossaries/GlossaryPage";
import { ImagesPage } from "../images/ImagesPage";
import { JobPage } from "../job/JobPage";
import { JobsPage } from "../jobs/JobsPage";
import { KeysPage } from "../keys/KeysPage";
import { ModelPage } from "../models/ModelPage";
import { ModelsPage } from "../models/ModelsPage";
import { NewJobPage } from "../recipes/NewJobPage";
import { LanguageModelsPage } from "../translate/LanguageModelsPage";
import { TranslatePage } from "../translate/TranslatePage";
import { Crashed, Home, Needs, NotFound } from "./detours";
import { Shell } from "./Shell";

const PAGES: RouteObject[] = [
  { index: true, Component: Home },
  {
    element: <Needs scope="read" />,
    children: [
      { path: "jobs", Component: JobsPage },
      { path: "jobs/:id", Component: JobPage },
      { path: "compare", Component: ComparePage },
      { path: "corpora", Component: CorporaPage },
      { path: "corpora/:name", Component: CorpusPage },
      { path: "models", Component: ModelsPage },
      { path: "models/:name", Component: ModelPage },
    ],
  },
  { element: <Needs scope="train" />, children: [{ path: "jobs/new", Component: NewJobPage }] },
  {
    element: <Needs scope="translate" />,
    children: [
      { path: "translate", Component: TranslatePage },
      { path: "translate/documents", Component: DocumentsPage },
      { path: "translate/language-models", Component: LanguageModelsPage },
      { path: "translate/glossaries", Component: GlossariesPage },
      { path: "translate/glossaries/:id", Component: GlossaryPage },
      { path: "images", Component: ImagesPage },
    ],
  },
  { element: <Needs scope="admin" />, children: [{ path: "keys", Component: KeysPage }] },
  { path: "*", Component: NotFound },
];

export function routes(linkError: Error | null): RouteObject[] {
  return [{ element: <Shell linkError={linkError} />, children: [{ ErrorBoundary: Crashed, children: PAGES }] }];
}
