"""Rewrites what a program does with tiles as what each thread of a block does.

A block's *crew* holds the tiles and runs the program; all its threads take the same branches. If loads feed products,
one more warpgroup, the *loaders*, runs ahead through the same control flow and does nothing but start those loads. Such
a block runs programs in turn until all are done, so that any grid is right. Other blocks run one program each.

The result needs no proof. Blocks write different pieces, and the mapping itself puts a barrier between any two threads'
accesses to one place.
"""
