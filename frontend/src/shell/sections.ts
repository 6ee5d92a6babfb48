import { Boxes, ChartLine, KeyRound, Languages, Library, ListChecks, type LucideIcon } from "lucide-react";
import type { Scope } from "../api/types";

export const SECTIONS: { to: string; label: string; icon: LucideIcon; needs: Scope }[] = [
  { to: "/jobs", label: "Jobs", icon: ListChecks, needs: "read" },
  { to: "/compare", label: "Compare", icon: ChartLine, needs: "read" },
  { to: "/corpora", label: "Corpora", icon: Library, needs: "read" },
  { to: "/models", label: "Models", icon: Boxes, needs: "read" },
  { to: "/translate", label: "Translate", icon: Languages, needs: "translate" },
  { to: "/keys", label: "Keys", icon: KeyRound, needs: "admin" },
];
