/** The page for each URL, and what is shown where a URL leads to none. */

import { Compass, Lock } from "lucide-react";
import { Link, Navigate, Outlet, useRouteError, type RouteObject } from "react-router";
import { useAllows, useSession } from "../api/session";
import type { Scope } from "../api/types";
import { CorporaPage } from "../corpora/CorporaPage";
import { CorpusPage } from "../corpora/CorpusPage";
import { DocumentsPage } from "../documents/DocumentsPage";
import { GlossariesPage } from "../glossaries/GlossariesPage";
import { GlossaryPage } from "../glossaries/GlossaryPage";
import { ImagesPage } from "../images/ImagesPage";
import { ComparePage } from "../jobs/ComparePage";
import { JobPage } from "../jobs/JobPage";
import { JobsPage } from "../jobs/JobsPage";
import { KeysPage } from "../keys/KeysPage";
import { MemoriesPage } from "../memories/MemoriesPage";
import { MemoryPage } from "../memories/MemoryPage";
import { BorrowedModelPage } from "../models/BorrowedModels";
import { ModelPage } from "../models/ModelPage";
import { ModelsPage } from "../models/ModelsPage";
import { NewJobPage } from "../recipes/NewJobPage";
import { ReviewPage } from "../review/ReviewPage";
import { AuditPage } from "../settings/AuditPage";
import { MembersPage } from "../settings/MembersPage";
import { PeoplePage } from "../settings/PeoplePage";
import { ProjectsPage } from "../settings/ProjectsPage";
import { UsagePage } from "../settings/UsagePage";
import { LanguageModelsPage } from "../translate/LanguageModelsPage";
import { TranslatePage } from "../translate/TranslatePage";
import { Card, Page } from "../ui/Page";
import { EmptyState, Notice } from "../ui/States";
import { useUrlParams } from "../ui/urlState";
import { SECTIONS, Shell } from "./Shell";

const PAGES: RouteObject[] = [
  { index: true, Component: Home },
  {
    element: <RequireScope scope="read" />,
    children: [
      { path: "jobs", Component: JobsPage },
      { path: "jobs/:id", Component: JobPage },
      { path: "compare", Component: ComparePage },
      { path: "corpora", Component: CorporaPage },
      { path: "corpora/:name", Component: CorpusPage },
      { path: "memories", Component: MemoriesPage },
      { path: "memories/:name", Component: MemoryPage },
      { path: "models", Component: ModelsPage },
      { path: "models/:name", Component: ModelPage },
      { path: "models/:lender/:name", Component: BorrowedModelPage },
      { path: "settings", Component: UsagePage },
    ],
  },
  { element: <RequireScope scope="train" />, children: [{ path: "jobs/new", Component: NewJobPage }] },
  {
    element: <RequireScope scope="translate" />,
    children: [
      { path: "translate", Component: TranslatePage },
      { path: "translate/documents", Component: DocumentsPage },
      { path: "translate/documents/:id", Component: ReviewPage },
      { path: "translate/language-models", Component: LanguageModelsPage },
      { path: "translate/glossaries", Component: GlossariesPage },
      { path: "translate/glossaries/:id", Component: GlossaryPage },
      { path: "images", Component: ImagesPage },
    ],
  },
  {
    element: <RequireScope scope="admin" />,
    children: [
      { path: "keys", Component: KeysPage },
      { path: "settings/members", Component: MembersPage },
      { path: "settings/audit", Component: AuditPage },
    ],
  },
  {
    element: <RequireOperator />,
    children: [
      { path: "settings/projects", Component: ProjectsPage },
      { path: "settings/people", Component: PeoplePage },
    ],
  },
  { path: "*", Component: NotFound },
];

/** Returns the router's routes. `linkError` says why a sign-in link has failed. */
export function routes(linkError: Error | null): RouteObject[] {
  return [{ element: <Shell linkError={linkError} />, children: [{ ErrorBoundary: CrashNotice, children: PAGES }] }];
}

/** Redirects to the section that the project switcher asks for if the session may see it, or else to its first. */
function Home() {
  const { allows } = useSession();
  const [fragment] = useUrlParams("hash");
  const paths = SECTIONS.filter(({ needs }) => allows.includes(needs)).map(({ to }) => to);
  return <Navigate replace to={paths.find((path) => path === `/${fragment.get("section")}`) ?? paths[0] ?? "/jobs"} />;
}

/** Renders the nested route if the session has this scope, and otherwise says what is missing. */
function RequireScope({ scope }: { scope: Scope }) {
  const isPerson = useSession().is_person;
  if (useAllows(scope)) return <Outlet />;
  const role = scope === "admin" ? "manage" : scope;
  return isPerson ? (
    <NotAllowed title={`This page needs the role “${role}”`} advice="Ask a manager to give it to you." />
  ) : (
    <NotAllowed
      title={`This page needs a key with the scope “${scope}”`}
      advice="Ask an admin for one, and sign in with it."
    />
  );
}

/** Renders the nested route for an operator only. */
function RequireOperator() {
  if (useSession().is_operator) return <Outlet />;
  return <NotAllowed title="This page is for the operator" advice="Ask whoever runs this installation." />;
}

function NotAllowed({ title, advice }: { title: string; advice: string }) {
  return (
    <Page title="Not allowed">
      <Card>
        <EmptyState icon={Lock} title={title}>
          {advice}
        </EmptyState>
      </Card>
    </Page>
  );
}

function NotFound() {
  const home = (
    <Link className="button" to="/">
      Go to the start
    </Link>
  );
  return (
    <Page title="Not found">
      <Card>
        <EmptyState icon={Compass} title="There is no page at this address" action={home} />
      </Card>
    </Page>
  );
}

function CrashNotice() {
  const error = useRouteError();
  return (
    <Page title="This page has failed">
      <Notice tone="bad" action={<button onClick={() => location.reload()}>Reload</button>}>
        {error instanceof Error ? error.message : "The cause is unknown."}
      </Notice>
    </Page>
  );
}
