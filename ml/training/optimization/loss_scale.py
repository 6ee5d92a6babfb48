"""Loss scaling, which keeps small gradients within the range of fp16 (Micikevicius et al., 2018).

`torch.amp.GradScaler` would make the host wait a second time in each update, to learn of an overflow.
"""

from dataclasses import dataclass

INITIAL, SMALLEST, LARGEST = 2.0**7, 2.0**-10, 2.0**24  # low, because the loss is a sum over thousands of tokens
GROWTH_UPDATES = 2000


@dataclass
class LossScale:
    dynamic: bool
    value: float
    calm_updates: int = 0

    @classmethod
    def for_precision(cls, precision: str) -> "LossScale":
        return cls(True, INITIAL) if precision == "fp16" else cls(False, 1.0)

    def held(self) -> None:
        self.calm_updates += 1
        if self.dynamic and self.calm_updates % GROWTH_UPDATES == 0:
            self.value = min(2 * self.value, LARGEST)

    def back_off(self) -> bool:
        """After a gradient that was not finite. False if the scale cannot be what caused it."""
        if not self.dynamic or self.value <= SMALLEST:
            return False
        self.value, self.calm_updates = self.value / 2, 0
        return True
