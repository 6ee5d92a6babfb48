import { useQuery } from "@tanstack/react-query";
import { Download, Dumbbell } from "lucide-react";
import { Link, useParams } from "react-router";
import { address, answer, api } from "../api/client";
import { corpusQuery, examplesQuery, lengthsQuery } from "../api/queries";
import { useAllows } from "../api/session";
import type { Corpus, Histogram } from "../api/types";
import { Chart } from "../charts/Chart";
import { colour } from "../charts/colours";
import { CorpusImages, TrainOnImages } from "../images/CorpusImages";
import { languagesOf } from "../models/facts";
import { newJobLink, starter } from "../recipes/link";
import { Delete } from "../ui/Delete";
import { State } from "../ui/Figures";
import { count, date } from "../ui/format";
import { Card, Page } from "../ui/Page";
import { Loaded, Notice } from "../ui/States";
import { Pager, Table, type Column } from "../ui/Table";
import { Sentence } from "../ui/Text";
import { usePage } from "../ui/view";
import { ImportAgain } from "./ImportAgain";
import { ImportReport } from "./ImportReport";
import { FORMATS } from "./options";

const EXPORTS = ["tsv", "jsonl", "tmx"] as const;

export function CorpusPage() {
  const name = useParams().name!;
  const query = useQuery(corpusQuery(name));
  const corpus = query.data;
  const ofText = corpus?.target_language && (
    <Link className="button primary" to={newJobLink(starter("train", { name, data: { train: name } }))}>
      <Dumbbell />
      Train a model
    </Link>
  );
  const mayTrain = useAllows("train");
  const remove = () => answer(api.DELETE("/api/v1/corpora/{name}", { params: { path: { name } } }));
  const training = corpus?.state === "ready" && (corpus.report?.images ? <TrainOnImages name={name} /> : ofText);
  return (
    <Page
      title={name}
      parent={{ to: "/corpora", label: "Corpora" }}
      badge={corpus && <State state={corpus.state} />}
      about={corpus && [languagesOf(corpus), date(corpus.created_at)].filter(Boolean).join(" · ")}
      actions={
        corpus &&
        mayTrain && (
          <>
            {training}
            <Delete what={name} request={remove} leaveFor="/corpora">
              Its uploads go with it, unless something else uses them.
            </Delete>
          </>
        )
      }
    >
      <Loaded query={query}>{(corpus) => <Content key={corpus.created_at} corpus={corpus} />}</Loaded>
    </Page>
  );
}

function Content({ corpus }: { corpus: Corpus }) {
  const mayAdd = useAllows("train");
  if (corpus.state === "importing")
    return <Notice tone="info">A worker will read and check the files. This page follows it.</Notice>;
  if (corpus.state === "failed") {
    return (
      <>
        <Notice
          tone="bad"
          title="Why the import failed"
          action={
            mayAdd && (
              <Link className="button" to="/corpora">
                Add it again
              </Link>
            )
          }
        >
          {corpus.error ?? ""}
        </Notice>
        {mayAdd && <ImportAgain corpus={corpus} />}
      </>
    );
  }
  return (
    <>
      <ImportReport corpus={corpus} />
      {corpus.report?.images ? (
        <CorpusImages name={corpus.name} />
      ) : (
        <>
          <Lengths corpus={corpus} />
          <Preview corpus={corpus} />
        </>
      )}
    </>
  );
}

function Lengths({ corpus }: { corpus: Corpus }) {
  const query = useQuery(lengthsQuery(corpus.name));
  function chart(unit: string, { bin_width, source, target }: Histogram) {
    const xs = source.map((_, n) => n * bin_width);
    const lines = [source, target].flatMap((ys, n) =>
      ys ? [{ label: (n ? corpus.target_language : corpus.source_language) ?? "", colour: colour(n), xs, ys }] : [],
    );
    return <Chart title={`Sentences by ${unit}`} xName={unit} lines={lines} bars whole />;
  }
  const sampled = query.data?.sampled;
  return (
    <Card
      title="Lengths"
      about={sampled !== undefined && sampled !== corpus.size && `Of ${count(sampled)}, evenly spread over the corpus.`}
    >
      <Loaded query={query}>
        {({ words, characters }) => (
          <div className="halves">
            {chart("words", words)}
            {chart("characters", characters)}
          </div>
        )}
      </Loaded>
    </Card>
  );
}

function Preview({ corpus: { name, source_language, target_language, report } }: { corpus: Corpus }) {
  const paging = usePage(20);
  const query = useQuery(examplesQuery(name, { limit: paging.limit, offset: paging.offset }));
  const fields = report?.fields ?? Object.keys(query.data?.items[0]?.fields ?? {}); // a job's corpus has no report
  const downloads = EXPORTS.filter((format) => format !== "tmx" || fields.length === 0).map((format) => (
    <a
      key={format}
      className="button"
      href={`${address("corpora", name, "export")}?format=${format}`}
      aria-label={`Download as ${FORMATS[format]}`}
      download
    >
      <Download />
      {FORMATS[format]}
    </a>
  ));
  return (
    <Card title="Preview" actions={downloads} flush>
      <Loaded query={query}>
        {({ items, total }) => (
          <>
            <Table
              label="Sentences of the corpus"
              rows={items}
              rowKey={({ line }) => line}
              columns={[
                {
                  head: "Line",
                  as: ["number", "tight", "minor"],
                  cell: ({ line }) => <span className="muted">{count(line)}</span>,
                },
                { head: source_language, as: ["text"], cell: ({ source }) => <Sentence text={source} /> },
                ...fields.map((field): Column<(typeof items)[number]> => ({
                  head: field,
                  as: ["text"],
                  cell: (example) => <Sentence text={example.fields[field] ?? ""} />,
                })),
                target_language !== null && {
                  head: target_language,
                  as: ["text"],
                  cell: ({ target, other_targets }) =>
                    [target, ...other_targets].map((text, n) => <Sentence key={n} text={text} />),
                },
              ]}
            />
            <Pager paging={paging} total={total} />
          </>
        )}
      </Loaded>
    </Card>
  );
}
