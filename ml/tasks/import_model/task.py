"""The `import` kind of job. It has no checks at submission, because only its worker can read the model."""

from typing import TYPE_CHECKING

from tolmach.ml.core.events import Report
from tolmach.ml.tasks.catalog import JobRecords, StoredJob
from tolmach.ml.tasks.import_model.recipe import ImportRecipe
from tolmach.ml.tasks.import_model.result import ImportResult
from tolmach.ml.tasks.plan import Plan
from tolmach.ml.tasks.task import ScoreOrigin, Task, ValidationData

if TYPE_CHECKING:
    from tolmach.ml.training.distributed.process_group import ProcessGroup


class ImportTask(Task[ImportRecipe, ImportResult]):
    """Makes a version from a model that was trained elsewhere."""

    recipe_types = (ImportRecipe,)
    result_type = ImportResult
    knows_training_data = False
    activity = "Importing"
    step_unit = "update"
    runs_without_service = False

    def run(self, recipe: ImportRecipe, plan: Plan, report: Report, process_group: "ProcessGroup") -> ImportResult:
        from tolmach.ml.tasks.import_model.run import import_model

        return import_model(recipe, plan, report)

    def score_origin(self, job: StoredJob, records: JobRecords) -> ScoreOrigin:
        metric = job.result["best"]["metric"] if job.result else None
        return ScoreOrigin(metric, ValidationData([], "unknown", None, "unknown data, before its import"))


IMPORT = ImportTask()
