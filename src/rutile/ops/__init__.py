"""Ready kernels. Each takes any framework's arrays and `out=`, and returns the kind of array that it was given."""

from rutile.ops.convolution import conv2d
from rutile.ops.counting import histogram
from rutile.ops.flash.attention import attention
from rutile.ops.fourier import fft
from rutile.ops.normalisation import layer_norm, softmax
from rutile.ops.products.matmul import matmul
from rutile.ops.scan import cumsum
from rutile.ops.summation import sum
from rutile.ops.transposition import transpose

__all__ = ["attention", "conv2d", "cumsum", "fft", "histogram", "layer_norm", "matmul", "softmax", "sum", "transpose"]
