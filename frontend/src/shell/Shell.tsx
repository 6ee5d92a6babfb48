import { useMutation, useQuery } from "@tanstack/react-query";
import {
  BookMarked,
  BookOpen,
  Boxes,
  ChartLine,
  KeyRound,
  Languages,
  Library,
  ListChecks,
  LogOut,
  Moon,
  Settings,
  Sun,
  type LucideIcon,
} from "lucide-react";
import { useEffect, useRef } from "react";
import { Link, NavLink, Outlet, ScrollRestoration, useLocation } from "react-router";
import { useServerEvents } from "../api/events";
import { hasSeveralProjects, tabProject } from "../api/project";
import { SessionContext, sessionQuery, signOut } from "../api/session";
import type { Scope, Session } from "../api/types";
import { ErrorNotice, Loaded, Notice } from "../ui/States";
import { AtCorrectAddress, MissingProject, ProjectSwitcher } from "./Projects";
import { SignIn } from "./SignIn";
import { chooseTheme, useTheme } from "./theme";

/** The entries of the main navigation, each with the scope that it needs. */
export const SECTIONS: { to: string; label: string; icon: LucideIcon; needs: Scope }[] = [
  { to: "/jobs", label: "Jobs", icon: ListChecks, needs: "read" },
  { to: "/compare", label: "Compare", icon: ChartLine, needs: "read" },
  { to: "/corpora", label: "Corpora", icon: Library, needs: "read" },
  { to: "/memories", label: "Memories", icon: BookMarked, needs: "read" },
  { to: "/models", label: "Models", icon: Boxes, needs: "read" },
  { to: "/translate", label: "Translate", icon: Languages, needs: "translate" },
  { to: "/keys", label: "Keys", icon: KeyRound, needs: "admin" },
  { to: "/settings", label: "Settings", icon: Settings, needs: "read" },
];

/** The frame around all pages, or the sign-in page. `linkError` says why a sign-in link has failed. */
export function Shell({ linkError }: { linkError: Error | null }) {
  function render(session: Session | null) {
    if (!session) return <SignIn linkError={linkError} />;
    if (session.project !== tabProject()) return <MissingProject session={session} />;
    return <SignedIn session={session} />;
  }
  return <Loaded query={useQuery(sessionQuery)}>{render}</Loaded>;
}

function SignedIn({ session }: { session: Session }) {
  const connected = useServerEvents(session.allows.includes("read"));
  const signOutMutation = useMutation({ mutationFn: signOut });
  const otherTheme = useTheme() === "dark" ? "light" : "dark";
  const { pathname } = useLocation();
  const main = useRef<HTMLElement>(null);
  // As after loading a page, the keyboard goes on from the top of the new one.
  useEffect(() => main.current?.focus({ preventScroll: true }), [pathname]);
  return (
    <div className="shell">
      <header className="side">
        <Link className="brand" to="/">
          <img src="/icon.svg" alt="" width={26} height={26} />
          Tolmach
        </Link>
        {hasSeveralProjects(session) && <ProjectSwitcher session={session} />}
        <nav aria-label="Main">
          {SECTIONS.filter(({ needs }) => session.allows.includes(needs)).map((section) => (
            <NavLink key={section.to} to={section.to}>
              <section.icon />
              {section.label}
            </NavLink>
          ))}
        </nav>
        <div className="side-foot">
          <a href={hasSeveralProjects(session) ? `/docs/?project=${session.project}` : "/docs/"}>
            <BookOpen />
            <span>API reference</span>
          </a>
          <button onClick={() => chooseTheme(otherTheme)}>
            {otherTheme === "dark" ? <Moon /> : <Sun />}
            <span>{otherTheme === "dark" ? "Dark" : "Light"} theme</span>
          </button>
          <button onClick={() => signOutMutation.mutate()}>
            <LogOut />
            <span>
              Sign out <bdi>{session.name}</bdi>
            </span>
          </button>
        </div>
      </header>
      <main ref={main} tabIndex={-1}>
        {!connected && <Notice tone="warn">The connection is lost. This page will catch up when it is back.</Notice>}
        <ErrorNotice error={signOutMutation.error} />
        <SessionContext value={session}>
          <AtCorrectAddress key={pathname} session={session}>
            <Outlet />
          </AtCorrectAddress>
        </SessionContext>
      </main>
      <ScrollRestoration />
    </div>
  );
}
