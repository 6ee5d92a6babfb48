import { useEffect } from "react";
import { NavLink, useLocation } from "react-router";
import { useAllows } from "../api/session";

/** The query, with the model and the options, with which each tab was left, by the tab's path. */
const lastSearch = new Map<string, string>();

/** The tabs of the Translate section. Each leads back to its page as it was left. */
export function TranslateTabs() {
  const { pathname, search } = useLocation();
  useEffect(() => void lastSearch.set(pathname, search), [pathname, search]);
  const asLeft = (path: string) => ({ pathname: path, search: path === pathname ? search : lastSearch.get(path) });
  return (
    <nav className="tabs" aria-label="What to translate">
      <NavLink end to={asLeft("/translate")}>
        Text
      </NavLink>
      <NavLink to={asLeft("/translate/documents")}>Documents</NavLink>
      <NavLink to={asLeft("/translate/glossaries")}>Glossaries</NavLink>
      {useAllows("read") && <NavLink to={asLeft("/translate/language-models")}>Language models</NavLink>}
    </nav>
  );
}
