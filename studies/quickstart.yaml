# Which method classifies 8×8 handwritten digits best with few labels, and how robust is it? The
# data comes with scikit-learn. The study takes under four minutes on two cores.
#
# All that is left out gets the default for this data, which `drtstudy init digits` writes down:
# sixteen methods, five splits with a search each, and an attack, noise, blur, shift and occlusion.
# Four of the methods also learn from the other training images, without their labels.
name: quickstart
data: digits
train_per_class: 10
training: {steps: 100}    # enough for so few rows
replicates: 1             # in each split, where the default of two would take a third longer

# Keep the settings that were chosen for robust DRT, and vary λ alone. It is the weight of
# separating the classes against keeping distances.
sweeps:
  lambda-curve: {from: robust-drt, lambda: {grid: [0.25, 0.5, 1.0]}}
