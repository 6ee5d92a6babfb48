import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { api, unwrap } from "../api/client";
import { useAllows } from "../api/session";
import { findBorrowed, modelName } from "../models/model";
import { useUsableModels } from "../models/usableModels";
import type { TranslationRequest } from "./CodeSnippet";

/** Translates a request whenever it changes. The last answer, with its request, stays until the next has come. */
export function useTranslation(request: TranslationRequest) {
  const models = useUsableModels(useAllows("read")).data;
  const model =
    models?.own.find(({ name }) => name === modelName(request.model)) ?? findBorrowed(request.model, models);
  const hasInput = Boolean(request.model) && request.text.some((line) => line.trim());
  const query = useQuery({
    queryKey: ["translation", request, model], // with the model's versions, so that a promotion shows at once
    async queryFn({ signal }) {
      const response = await unwrap(api.POST("/api/v1/translate", { body: request, signal }));
      return { ...response, request };
    },
    enabled: hasInput,
    placeholderData: keepPreviousData,
  });
  return {
    hasInput,
    response: hasInput ? query.data : undefined,
    error: hasInput ? query.error : null,
    isFetching: query.isFetching,
  };
}
