import { NavLink } from "react-router";

export function TranslateTabs() {
  return (
    <nav className="tabs" aria-label="What to translate">
      <NavLink end to="/translate">
        Text
      </NavLink>
      <NavLink to="/translate/documents">Documents</NavLink>
      <NavLink to="/translate/glossaries">Glossaries</NavLink>
    </nav>
  );
}
