import type { ReactNode } from "react";
import { useNavigate } from "react-router";
import { refresh } from "../api/cache";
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
  const remove = async () => {
    await request();
    if (leaveFor) await navigate(leaveFor);
    await Promise.all((["corpora", "jobs", "models"] as const).map((topic) => refresh(topic)));
  };
  return (
    <Confirm label="Delete" question={`Delete ${what}?`} verb="Delete for good" danger action={remove}>
      {children}
    </Confirm>
  );
}
