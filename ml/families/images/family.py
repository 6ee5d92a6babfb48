"""The families `wolf` and `pixelcnn`."""

from typing import TYPE_CHECKING

from tolmach.ml.data.images.shape import ImageShape
from tolmach.ml.families.family import ImageFamily
from tolmach.ml.families.images.settings import PixelCnnSettings, WolfSettings

if TYPE_CHECKING:
    from tolmach.ml.families.images.network import ImageNetwork


class WolfFamily(ImageFamily[WolfSettings]):
    """Wolf (Ma et al., 2021): a flow that is conditioned on a global code."""

    settings_class = WolfSettings
    variational = True
    needs_float32 = True

    def create_network(self, settings: WolfSettings, shape: ImageShape, num_labels: int) -> "ImageNetwork":
        from tolmach.ml.families.images.wolf import Wolf

        return Wolf(settings, shape, num_labels)

    def count_parameters(self, settings: WolfSettings) -> int:
        total = 0
        for level in settings.levels:
            num_couplings = 4 * level.steps * level.groups
            total += num_couplings * level.hidden_channels * (level.hidden_channels + settings.code.width)
        return total


class PixelCnnFamily(ImageFamily[PixelCnnSettings]):
    """PixelCNN (van den Oord et al., 2016), whose likelihood is exact."""

    settings_class = PixelCnnSettings

    def create_network(self, settings: PixelCnnSettings, shape: ImageShape, num_labels: int) -> "ImageNetwork":
        from tolmach.ml.families.images.pixelcnn import PixelCnn

        return PixelCnn(settings, shape)

    def count_parameters(self, settings: PixelCnnSettings) -> int:
        return 8 * settings.num_layers * settings.width**2  # a 2x3 convolution, and a 1x1 to twice the width


WOLF = WolfFamily()
PIXELCNN = PixelCnnFamily()
