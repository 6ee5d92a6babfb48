import { useQuery } from "@tanstack/react-query";
import { Dumbbell } from "lucide-react";
import { Link, useParams } from "react-router";
import { corpusQuery, examplesQuery, lengthsQuery } from "../api/queries";
import { useAllows } from "../api/session";
import type { Corpus, Histogram } from "../api/types";
import { Chart } from "../charts/Chart";
import { colour } from "../charts/colours";
import { languagesOf } from "../models/facts";
import { newJobLink, starter } from "../recipes/link";
import { Stat, State, Stats } from "../ui/Figures";
import { count, date } from "../ui/format";
import { Card, Page } from "../ui/Page";
import { Loaded, Notice } from "../ui/States";
import { Pager, Table } from "../ui/Table";
import { Sentence } from "../ui/Text";
import { usePage } from "../ui/view";

const LISTED_LINES = 20;

export function CorpusPage() {
  const name = useParams().name!;
  const query = useQuery(corpusQuery(name));
  const corpus = query.data;
  const training = useAllows("train") && corpus?.state === "ready" && corpus.target_language && (
    <Link className="button primary" to={newJobLink(starter("train", { name, data: { train: name } }))}>
      <Dumbbell />
      Train a model
    </Link>
  );
  return (
    <Page
      title={name}
      parent={{ to: "/corpora", label: "Corpora" }}
      badge={corpus && <State state={corpus.state} />}
      about={corpus && `${languagesOf(corpus)} · ${date(corpus.created_at)}`}
      actions={training}
    >
      <Loaded query={query}>{(corpus) => <Content corpus={corpus} />}</Loaded>
    </Page>
  );
}

function Content({ corpus }: { corpus: Corpus }) {
  if (corpus.state === "importing")
    return <Notice tone="info">A worker will read and check the files. This page follows it.</Notice>;
  if (corpus.state === "failed") {
    const again = (
      <Link className="button" to="/corpora">
        Add it again
      </Link>
    );
    return (
      <Notice tone="bad" title="Why the import failed" action={again}>
        {corpus.error ?? ""}
      </Notice>
    );
  }
  return (
    <>
      <Report corpus={corpus} />
      <Lengths corpus={corpus} />
      <Preview corpus={corpus} />
    </>
  );
}

function Report({ corpus: { size, report, target_language, job_id } }: { corpus: Corpus }) {
  const blank = report?.blank_lines ?? [];
  const listed = `Line${blank.length > 1 ? "s" : ""} ${blank.slice(0, LISTED_LINES).join(", ")}${blank.length > LISTED_LINES ? " and more" : ""}`;
  return (
    <Stats>
      <Stat label={target_language ? "Pairs" : "Sentences"}>{count(size ?? 0)}</Stat>
      {report && <Stat label="Lines read">{count(report.lines ?? 0)}</Stat>}
      {report && (
        <Stat label="Dropped as blank" note={blank.length > 0 && listed}>
          {count(report.blank_pairs ?? 0)}
        </Stat>
      )}
      {job_id && (
        <Stat label="Made by">
          <Link to={`/jobs/${job_id}`}>A job</Link>
        </Stat>
      )}
    </Stats>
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

function Preview({ corpus: { name, source_language, target_language } }: { corpus: Corpus }) {
  const paging = usePage(20);
  return (
    <Card title="Preview" flush>
      <Loaded query={useQuery(examplesQuery(name, { limit: paging.limit, offset: paging.offset }))}>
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
