import rutile as rt


def finish(launch, *args):
    """On a GPU, a fault or a printout may otherwise come later."""
    launch(*args)
    rt.synchronize()
