import type { ReactNode } from "react";
import { useNavigate } from "react-router";
import { forgetUnused, refresh } from "../api/cache";
import { withUpdatesPaused } from "../api/live";
import { Confirm } from "./Confirm";

interface DeleteProps {
  what: string;
  request: () => Promise<unknown>;
  /** Where to go, if this page is about what has been deleted. */
  leaveFor?: string;
  children: ReactNode;
}

/** If something depends on it, the dialog stays open with the service's reason. */
export function Delete({ what, request, leaveFor, children }: DeleteProps) {
  const navigate = useNavigate();
  // The deletion's event can come before its answer, and would have this page read what is gone.
  const remove = () =>
    withUpdatesPaused(async () => {
      await request();
      forgetUnused(); // Cached lists still name what was deleted.
      if (leaveFor) {
        await navigate(leaveFor, { flushSync: true }); // `flushSync` unmounts this page before the next line.
        forgetUnused(); // This page's answers are unused now, and Back would show them.
      }
      await Promise.all((["corpora", "jobs", "models"] as const).map((topic) => refresh(topic)));
    });
  return (
    <Confirm label="Delete" question={`Delete ${what}?`} verb="Delete for good" danger action={remove}>
      {children}
    </Confirm>
  );
}
