import { useQuery } from "@tanstack/react-query";
import { Download, Image, Languages, SlidersHorizontal, Swords } from "lucide-react";
import { Link } from "react-router";
import { address } from "../api/client";
import { modelsQuery } from "../api/queries";
import { useAllows } from "../api/session";
import { newJobLink, starter } from "../recipes/link";
import { nameIn, ofImages, translates, versionOf } from "./facts";

/** What one can do next with `news`, `news:3` or `news@ID`, as far as the key allows. */
export function ModelLinks({ model }: { model: string }) {
  const [mayTranslate, mayTrain] = [useAllows("translate"), useAllows("train")];
  const { data: models, isLoading } = useQuery(modelsQuery);
  if (isLoading) return null; // where they lead depends on the kind of model
  const version = versionOf(model, models ?? []);
  const page = translates(version) ? "/translate" : ofImages(version) ? "/images" : "/translate/language-models";
  return (
    <>
      {mayTranslate && (
        <Link className="button" to={`${page}?${new URLSearchParams({ model })}`}>
          {ofImages(version) ? <Image /> : <Languages />}
          Try
        </Link>
      )}
      {mayTrain && !ofImages(version) && (
        <>
          <Link className="button" to={newJobLink(starter("tune", { name: nameIn(model), base: model }))}>
            <SlidersHorizontal />
            Tune
          </Link>
          {translates(version) && !version?.fields.length && (
            <Link
              className="button"
              to={newJobLink(starter("attack", { name: `${nameIn(model).slice(0, 57)}-attack`, model }))}
            >
              <Swords />
              Attack
            </Link>
          )}
        </>
      )}
    </>
  );
}

export function ExportLink({ model }: { model: string }) {
  return (
    <a className="button" href={address("models", model, "export")} download>
      <Download />
      Export
    </a>
  );
}
