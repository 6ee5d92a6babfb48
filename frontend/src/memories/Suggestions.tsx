import { useMutation, useQuery } from "@tanstack/react-query";
import { Inbox } from "lucide-react";
import { refresh } from "../api/cache";
import { api, unwrap } from "../api/client";
import { memorySuggestionsQuery } from "../api/queries";
import type { EntryTexts, Memory, Suggestion } from "../api/types";
import { useInlineForm } from "../ui/inlineForm";
import { Card } from "../ui/Page";
import { EmptyState, ErrorNotice, Loaded } from "../ui/States";
import { Pager } from "../ui/Table";
import { LabelledSentence, LabelledSentences, Sentence } from "../ui/Text";
import { usePaging } from "../ui/urlState";
import { diffWords } from "../ui/wordDiff";
import { EntryForm } from "./EntryForm";
import { EntryLayout } from "./EntryLayout";

/** The suggestions that wait for a decision, the oldest first. */
export function Suggestions({ memory }: { memory: Memory }) {
  const paging = usePaging(20);
  const query = useQuery(memorySuggestionsQuery(memory.name, { limit: paging.limit, offset: paging.offset }));
  return (
    <Card title="Suggestions" about="A suggestion counts only once it has been accepted." flush>
      <Loaded query={query}>
        {({ items, total }) =>
          total ? (
            <>
              <ul className="entries" aria-label="Suggestions">
                {items.map((suggestion) => (
                  <SuggestionItem key={suggestion.id} memory={memory} suggestion={suggestion} />
                ))}
              </ul>
              <Pager paging={paging} total={total} />
            </>
          ) : (
            <EmptyState icon={Inbox} title="No suggestion is waiting">
              Whoever may only translate can suggest a correction, on the Translate page or from a LibreTranslate
              client.
            </EmptyState>
          )
        }
      </Loaded>
    </Card>
  );
}

function SuggestionItem({ memory, suggestion }: { memory: Memory; suggestion: Suggestion }) {
  const { isOpen, close, opener } = useInlineForm();
  const params = { path: { name: memory.name, id: suggestion.id } };
  const accept = (body: Partial<EntryTexts> = {}) =>
    unwrap(api.POST("/api/v1/memories/{name}/suggestions/{id}/accept", { params, body }));
  const reject = () => unwrap(api.DELETE("/api/v1/memories/{name}/suggestions/{id}", { params }));
  const decision = useMutation({
    mutationFn: (decide: () => Promise<unknown>) => decide(),
    onSuccess: () => refresh("memories"),
  });
  const actions = (
    <>
      <button className="primary" disabled={decision.isPending || isOpen} onClick={() => decision.mutate(accept)}>
        Accept
      </button>
      <button {...opener}>Edit</button>
      <button disabled={decision.isPending} onClick={() => decision.mutate(reject)}>
        Reject
      </button>
    </>
  );
  return (
    <li>
      <EntryLayout
        source={<Sentence text={suggestion.source} />}
        target={<SuggestedTranslation suggestion={suggestion} />}
        context={suggestion.context}
        author={suggestion.author}
        time={suggestion.created_at}
        actions={memory.may_write && actions}
      />
      <ErrorNotice error={decision.error} />
      {isOpen && <EntryForm entry={suggestion} saveLabel="Accept as edited" save={accept} onClose={close} />}
    </li>
  );
}

/** A suggestion's translation, below the one that it would replace, with the differing words marked. */
function SuggestedTranslation({ suggestion: { target, replaces } }: { suggestion: Suggestion }) {
  if (replaces === null) return <Sentence text={target} />;
  const { before, after } = diffWords(replaces, target);
  return (
    <LabelledSentences>
      <LabelledSentence label="Now" text={before} mark="del" />
      <LabelledSentence label="Suggested" text={after} />
    </LabelledSentences>
  );
}
