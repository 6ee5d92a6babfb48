"""Refusing a model that no worker has the memory for."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from tolmach.ml.core.errors import InputError
from tolmach.ml.tasks.recipe import ResourceSettings
from tolmach.ml.tasks.train.images.recipe import ImageRecipe
from tolmach.ml.tasks.train.recipe import TrainingRecipe
from tolmach.store.tables import Worker


def check_memory(db: Session, recipe: TrainingRecipe | ImageRecipe, parameters: int) -> None:
    """Where no worker is known, or one's memory is not, the job gets its chance."""
    needed = parameters * recipe.bytes_per_parameter
    offers = [own for worker in db.scalars(select(Worker)) for own in _offers(worker, recipe.resources)]
    if offers and None not in offers and needed > (most := 2**20 * max(own or 0 for own in offers)):
        raise InputError(
            f"This model has about {parameters / 1e6:,.0f} million parameters, and training them takes at least "
            f"{needed / 1e9:,.1f} GB in each process, but no worker has more than {most / 1e9:,.1f} GB for one. "
            "Make it smaller, or add a larger worker."
        )


def _offers(worker: Worker, resources: ResourceSettings) -> list[int | None]:
    """Mebibytes for one process."""
    on_cpu = [worker.memory_mb and worker.memory_mb // resources.processes] if worker.cpu_slots else []
    on_gpus = [gpu["memory_mb"] for gpu in worker.gpus]
    return {"cpu": on_cpu, "cuda": on_gpus, "auto": on_cpu + on_gpus}[resources.device]
