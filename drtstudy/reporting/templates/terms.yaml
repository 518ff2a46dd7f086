# What the report's words mean. A report lists a word only if it uses it. `when` is the pattern by
# which that is known, and by default the word itself.
words:
  Training, validation and test:
    when: validation|pools?
    is: The three pools into which the rows are divided. A model learns from training rows. Validation rows choose its settings and pick the method. Test rows choose nothing, and only say how well the choice did.
  Pick:
    when: picks?
    is: The method with the best validation score. The row "pick" of a table scores the choosing itself, by taking in each split the method that its own validation prefers. That is the score to expect on new data.
  Baseline:
    when: baseline|against
    is: The method with which all others are compared.
  Runner-up:
    is: The method with the second best validation score.
  95% interval:
    is: The range that holds the true value in 95 of 100 such studies.
  Points:
    is: Of a difference, these are percentage points. From 90% to 93% is 3 points.
  Split:
    when: splits?
    is: One division of the rows into the pools. With several, the whole study is repeated on each.
  Fold:
    when: folds?
    is: One of several parts of the training sample, which take turns to serve for validation.
  Held-out:
    is: Not used for training.
  Search, trial:
    when: search\w*|trials?
    is: A search tries settings for a method, and keeps those with the best validation score. Each try is a trial.
  Pruned:
    is: Said of a trial that was stopped early, since it was far behind.
  Cell:
    when: cells?
    is: One method at one training size, or at one value of any other setting that the study compares. Each cell has its own search.
  Grid:
    is: A list of values of one setting, each of which gets its own cell.
  Per class:
    when: per class|train_per_class
    is: The number of labelled training rows that each class gives. The study file calls it `train_per_class`.
  Sampling:
    when: sampling|coverage
    is: How the labelled rows are drawn. `per_class` takes equally many of each class, `random` takes any, and `coverage` takes rows that spread over the data.
  Replicate, n:
    when: replicates?
    is: One more training of a cell's chosen settings, scored on test data. A cell's score is the mean over its replicates, which the column n counts.
  Paired comparison:
    when: paired
    is: A test of the difference between two methods that were trained and scored on the same rows. The column "pairs" counts the replicates that both completed.
  Adjusted p, Holm's method:
    when: adjusted p|p-values?|Holm
    is: A p-value is the chance of so large a difference between methods that are equally good. Among many comparisons, some come out small by luck, so Holm's method raises them. Below 0.05, a difference counts as reliable.
  Better, worse:
    when: reliably|paired
    is: The difference is more than chance, even allowing for the number of comparisons.
  Ahead, behind, level:
    when: ahead|behind|level with|are level
    is: These stand for better, worse and equivalent after only one search. They hold for the settings that it chose, and not for the methods.
  Unclear:
    when: unclear|cannot separate|cannot be separated
    is: The data cannot separate the two. That does not mean that they are equal.
  Equivalent, margin:
    when: equivalent|compare\.margin
    is: The margin is the smallest difference that matters to you, which `compare.margin` sets. Two methods are equivalent if the whole interval of their difference lies within it.
  Untested:
    when: untested|be tested
    is: No test was possible, for want of results on both sides or of several splits, or since an attack had no gradient.
  Metric learning, embedding:
    when: metric learning|embeddings?
    is: Metric learning learns a map of the rows in which those of one class lie close together. The mapped rows are their embedding, and its dimension is how many numbers each has.
  Unlabelled rows:
    is: Rows without a class, or whose class the study hid. Some methods learn from how they lie.
  Label noise:
    when: label.noise|wrong training labels
    is: Training labels that the study made wrong on purpose.
  Stress, robustness:
    when: stress\w*|robust\w*
    is: A stress is a change to the held-out inputs, such as noise, blur or an attack. A name such as `noise/1` means the accuracy under the stress `noise` at size 1. The more a model keeps, the more robust it is.
  Attack:
    when: attack\w*
    is: A search, for each row, for the change of a given size that is most likely to make the model err.
  Certified:
    is: The accuracy that provably no attack of that size can lower. The true accuracy lies between this and the attacked figure.
  Lipschitz network:
    when: lipschitz
    is: A network that stretches no distance by more than a known factor.
  No gradient:
    when: gradients?
    is: The gradient tells an attack which way to move a row. Without one it must go by the model's answers alone, and so may find far fewer errors than there are.
  Neighbour unit:
    when: neighbour units?
    is: The usual distance between a training row and the row nearest to it.
  ℓ2, ℓ∞:
    when: ℓ2|ℓ∞
    is: Two ways to measure a change. ℓ2 is its Euclidean length, and ℓ∞ the size of its largest single part. 8-bit pixels count from 0 to 1.
  Front:
    when: fronts?
    is: The cells, or the trials of one search, that no other beats in both of two measures. Moving along it trades one for the other.
  Sweep:
    when: sweeps?
    is: A series of trainings that keep a cell's chosen settings but for those that it varies.
  DRT, hinge, isometry:
    when: DRT|hinge|isometry
    is: DRT is the Discriminative Robust Transformation, whose loss has two parts. The hinge pulls rows of one class together and pushes rows of different classes apart. Isometry keeps close neighbours at the distance that they had in the input.
  λ (lambda):
    when: λ
    is: The weight of the hinge against isometry, from 0 to 1. At λ = 1 only the hinge counts.
  κ (kappa):
    when: κ
    is: For each row, the number of nearest rows of its own class whose distances isometry preserves.
  Thresholds t:
    when: thresholds
    is: The hinge wants rows of one class closer than t(+1), and rows of different classes farther apart than t(−1).
  class_mean, quantile:
    when: class_mean|quantile
    is: Two rules by which `t_init` sets the thresholds before training. They take the means, or given quantiles, of the distances within and between the classes.
  AdamW:
    is: The optimiser that trains the networks.
  Principal axes:
    when: principal axes|of the variance
    is: The directions in which the rows vary most. Their share of the variance says how much of the embedding a picture shows.
  Importance, PED-ANOVA:
    when: importance|PED-ANOVA
    is: How strongly a setting tells a search's best trials from the rest. PED-ANOVA is the way in which that is estimated.
  Optuna, TPE:
    when: Optuna|TPE
    is: Optuna is the library that runs the searches. Its Tree-structured Parzen Estimator proposes settings like those of the best trials so far.
  MLflow:
    is: The program that keeps a record of every trial and model. `drtstudy ui` opens it.
  Seed:
    is: The number from which all of the study's random draws follow.
  Fingerprint:
    is: A short code that changes whenever the data does.
  Plug-in:
    when: plug-ins?
    is: A method, network, stress or measure from the study's own code.

measures:
  Accuracy:
    is: The share of the rows whose class is named rightly.
  Balanced:
    when: balanced.(accuracy|brier)
    is: Each class weighs the same in the score, however few rows it has.
  k-NN accuracy:
    when: k-NN|knn_accuracy
    is: The accuracy of a vote among the k nearest training rows.
  Accuracy of the head:
    when: accuracy of the head|head_accuracy
    is: The accuracy of the classifier with which a network was trained.
  Brier score:
    when: brier
    is: How far a model's probabilities lie from the true class. It is 0 for a model that is always sure and right, so less is better.
  Confidence:
    is: The probability that a model gives to its own answer.
  Calibration error:
    when: calibration.error
    is: How far a model's confidence is from the share of such answers that are right. Less is better.
  Recall:
    is: The share of one class's rows that are named rightly.
  Accuracy in episodes:
    when: episodes?|episode_accuracy
    is: In each episode, a few classes that the model never trained on are enrolled from a few examples. It then names further rows of them.
  Open-set identification rate:
    when: open.set\w*|admitted
    is: The share of enrolled members who are admitted and rightly named, at a threshold that lets in only a set share of strangers.
  MAP@R, R-precision:
    when: MAP@R|map_at_r|R.precision
    is: A row with R classmates looks at its R nearest rows. R-precision is the share of those that are classmates, and MAP@R also rewards finding them first.
  Verification accuracy:
    when: verification.accuracy
    is: The share of pairs of rows of which the distance tells rightly whether they are of one class.
  True and false accept rate:
    when: accept rate|tar_at_far
    is: A pair of rows is accepted if their distance is below a threshold. The true rate is the share of same-class pairs that are accepted, and the false rate that of the others.
  ROC, AUC:
    when: ROC|roc_auc
    is: A ROC curve shows the true against the false accept rate at every threshold. AUC is the area under it, which is 100% for perfect distances and 50% for useless ones.
  Equal error rate:
    when: equal error rate|eer
    is: The error at the threshold where false accepts and false rejections are equally likely. Less is better.
  Generalisation gap, overfitting:
    when: generali[sz]ation.gap|overfitting|gap
    is: Overfitting is doing better on the training rows than on new ones. The gap measures it, as the ROC AUC on training pairs minus that on held-out pairs.
  Isometry distortion:
    when: distortion|isometry_distortion
    is: How much an embedding changes the distances between neighbours of one class, apart from their overall scale.
  R_emp:
    when: R_emp|empirical_loss
    is: The empirical loss, which is the value of the hinge on the training rows.
  R − R_emp:
    when: R − R_emp|generalization_error
    is: The generalisation error. R is the value of the hinge on held-out rows, so a large difference means overfitting.

objectives:
  drt: The Discriminative Robust Transformation, a network that is trained with the hinge and isometry.
  dml: Deep metric learning, a network that is trained with a hinge alone.
  softmax: A network that is trained as a classifier. The layer below its answers is the embedding.
  mcml: Maximally Collapsing Metric Learning, which tries to collapse each class to a point.
  raw: No learning. It compares the preprocessed inputs as they are.
  pca: Principal component analysis, which keeps the directions in which the rows vary most and uses no labels.
  lda: Linear discriminant analysis, which keeps the directions that best part the class means.
  nca: Neighbourhood components analysis, a linear map that is trained to make near rows classmates.
  xing: A linear map by Xing and others, which draws classmates together while it keeps other pairs apart.
  logistic: Logistic regression, a linear classifier.
  svm: A support vector machine, a classifier that seeks the widest gap between the classes.
  forest: A random forest, in which many decision trees vote.
  extra_trees: A forest of decision trees whose cuts are drawn at random.
  boosting: Gradient boosting, in which each decision tree mends the errors of those before it.
  nearest_mean: It answers with the class whose mean is nearest.
  spread: It spreads the labels from row to nearby row, through the unlabelled rows too.
  prototypes: It learns a few typical rows for each class, and answers with the nearest.
  ensemble: A weighted mean of the probabilities of the study's other methods.
  supcon: A network that is trained with the supervised contrastive loss, which draws each row towards all its classmates.
  arcface: A network that is trained as a classifier with a margin in the angle between classes.
  triplet: A network that is trained to put each row nearer to a classmate than to a row of another class.
  multi_similarity: A network that is trained on pairs of rows, of which the hardest weigh most.
  proxy_anchor: A network that is trained to draw each row towards a learned point for its class.
  estimator: A classifier in the manner of scikit-learn, which the study file names.

stresses:
  noise: Each row moves in a random direction.
  attack: Each row moves in the way that is most likely to make the model err.
  blur: Each image is blurred.
  shift: Each image is moved.
  rotation: Each image is turned.
  occlusion: A part of each image is hidden.
  contrast: Each image loses contrast.
  jpeg: Each image is compressed.
  missing: Entries of the table are emptied.
  typos: Letters of each text are mistyped.
  dropped_words: Words of each text are left out.
  data: Another test set takes the place of the study's own.
