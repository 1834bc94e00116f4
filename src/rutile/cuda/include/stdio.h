// NVRTC has built in what a kernel can use of this.
