import { useQuery } from "@tanstack/react-query";
import { Download, Image, Languages, SlidersHorizontal, Swords } from "lucide-react";
import { Link } from "react-router";
import { apiUrl } from "../api/client";
import { modelsQuery } from "../api/queries";
import { useAllows } from "../api/session";
import type { Version } from "../api/types";
import { newJobLink, starterRecipe } from "../kinds/table";
import { findVersion, isImageModel, modelName, translates } from "./model";

/** The links to try, tune and attack the model that a reference names, as far as the key allows. */
export function ModelLinks({ model }: { model: string }) {
  const mayTranslate = useAllows("translate");
  const mayTrain = useAllows("train");
  const { data: models, isLoading } = useQuery(modelsQuery);
  if (isLoading) return null; // where they lead depends on the kind of model
  const version = findVersion(model, models ?? []);
  return (
    <>
      {mayTranslate && (
        <Link className="button" to={`${pageToTry(version)}?${new URLSearchParams({ model })}`}>
          {isImageModel(version) ? <Image /> : <Languages />}
          Try
        </Link>
      )}
      {mayTrain && !isImageModel(version) && (
        <>
          <Link className="button" to={newJobLink(starterRecipe("tune", { name: modelName(model), base: model }))}>
            <SlidersHorizontal />
            Tune
          </Link>
          {translates(version) && !version?.fields.length && (
            <Link
              className="button"
              to={newJobLink(starterRecipe("attack", { name: `${modelName(model).slice(0, 57)}-attack`, model }))}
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

function pageToTry(version: Version | undefined): string {
  if (isImageModel(version)) return "/images";
  return translates(version) ? "/translate" : "/translate/language-models";
}

export function ExportLink({ model }: { model: string }) {
  return (
    <a className="button" href={apiUrl("models", model, "export")} download>
      <Download />
      Export
    </a>
  );
}
