import { NavLink } from "react-router";
import { useAllows } from "../api/session";

export function TranslateTabs() {
  return (
    <nav className="tabs" aria-label="What to translate">
      <NavLink end to="/translate">
        Text
      </NavLink>
      <NavLink to="/translate/documents">Documents</NavLink>
      <NavLink to="/translate/glossaries">Glossaries</NavLink>
      {useAllows("read") && <NavLink to="/translate/language-models">Language models</NavLink>}
    </nav>
  );
}
