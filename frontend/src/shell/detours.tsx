/** Where an address leads when it does not lead to a page. */

import { useQuery } from "@tanstack/react-query";
import { Compass, Lock } from "lucide-react";
import { Link, Navigate, Outlet, useRouteError } from "react-router";
import { sessionQuery, useAllows } from "../api/session";
import type { Scope } from "../api/types";
import { Card, Page } from "../ui/Page";
import { Empty, Notice } from "../ui/States";
import { SECTIONS } from "./sections";

export function Home() {
  const allows = useQuery(sessionQuery).data?.allows ?? [];
  return <Navigate replace to={SECTIONS.find(({ needs }) => allows.includes(needs))?.to ?? "/jobs"} />;
}

export function Needs({ scope }: { scope: Scope }) {
  if (useAllows(scope)) return <Outlet />;
  return (
    <Page title="Not allowed">
      <Card>
        <Empty icon={Lock} title={`This page needs a key with the scope “${scope}”`}>
          Ask an admin for one, and sign in with it.
        </Empty>
      </Card>
    </Page>
  );
}

export function NotFound() {
  const home = (
    <Link className="button" to="/">
      Go to the start
    </Link>
  );
  return (
    <Page title="Not found">
      <Card>
        <Empty icon={Compass} title="There is no page at this address" action={home} />
      </Card>
    </Page>
  );
}

export function Crashed() {
  const error = useRouteError();
  return (
    <Page title="This page has failed">
      <Notice tone="bad" action={<button onClick={() => location.reload()}>Reload</button>}>
        {error instanceof Error ? error.message : "The cause is unknown."}
      </Notice>
    </Page>
  );
}
