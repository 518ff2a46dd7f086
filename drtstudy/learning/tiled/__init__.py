"""The Euclidean losses a tile of pairs at a time, with gradients in closed form.

Memory is linear in the rows. On a GPU no shape or branch depends on the data, so no step waits.
`learning.pairs` states the same losses plainly, for other distances and for higher derivatives.
"""
