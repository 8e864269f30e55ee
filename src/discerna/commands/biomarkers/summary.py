"""The summary and the methods paragraph of `biomarkers`."""

import numpy as np

from discerna.commands.biomarkers import latent, panel
from discerna.commands.biomarkers.effects import HALF_SAMPLE_COUNT
from discerna.commands.biomarkers.result import MIN_STABLE_FREQUENCY, BiomarkersResult, PanelValidation
from discerna.commands.common.batch_report import summarize_batches
from discerna.commands.common.diagnostics.oplsda_report import OPLSDAReport
from discerna.commands.common.unlabeled import format_preprocessing
from discerna.commands.compare.summary import describe_test_set
from discerna.core.formatting import format_count, format_list
from discerna.core.messages import Message, Option
from discerna.numerics.univariate import MAX_WELCH_RATIO

_LEADER_COUNT = 3
_MAX_LISTED_VARIABLES = 10


def build_summary(result: BiomarkersResult) -> list[str]:
    """Return the number of markers, the leaders, their stability, the panel and OPLS-DA."""
    design = result.design_summary
    if design.confounded:
        return _describe_confounding(result)
    lines = [_describe_tests(result)]
    if design.single_class_batches:
        lines.append(
            f"Left out for holding one class, which cannot be told from the batch: {result.data.batch_name} "
            f"{format_list(design.single_class_batches)}. All results rest on the other batches."
        )
    if has_markers := result.biomarkers["significant"].any():
        lines.append(_describe_leaders(result))
    if result.panel_validation is None:
        lines.append(f"Stability, OPLS-DA and a panel need {panel.MIN_SPECIMENS} specimens in each class.")
        if len(result.data.classes) > 2:
            lines.append(
                Message(t"A smaller class weakens the tests too. Name the others with {Option('classes')}.")
            )
        return lines
    if has_markers:
        lines.append(_describe_stability(result))
    panel_sentence, *panel_details = _describe_panel(result, result.panel_validation)
    lines += [panel_sentence, *summarize_batches(result.batch_validation), *panel_details]
    if result.test_evaluation is not None:
        lines += describe_test_set(result.test_evaluation)
    if result.latent is not None:
        lines += OPLSDAReport(result.latent).build_summary()
    return lines


def build_methods(result: BiomarkersResult) -> str:
    """Return the paragraph on the tests, the resampling, OPLS-DA and the panel."""
    design, noun = result.design_summary, result.variable_noun
    if design.confounded:
        return "The classes were confounded with the batches or subjects, so no variable was tested."
    sentences = []
    if result.spectra is not None:
        if result.input_summary is not None and result.input_summary.missing_count:
            sentences.append("Missing values were imputed before the spectra were preprocessed.")
        sentences.append(
            f"The spectra were divided into {len(result.biomarkers)} bands by Ward's clustering of adjacent "
            "points, without the labels, and each band was averaged."
        )
    if design.observations < len(result.data):
        sentences.append(f"Replicates were averaged, which left {design.observations:,} observations.")
    sides = " (two-sided)" if len(result.data.classes) == 2 else ""
    sentences.append(
        f"The {noun}s were analysed {format_preprocessing(design.preprocessing)}. The observed values of "
        f"each were compared by {design.test}{sides}, and the p-values were adjusted by the "
        f"Benjamini-Hochberg method, with q ≤ {design.fdr:g} as significant."
    )
    if pooled_count := int(result.biomarkers["pooled_variance"].sum()):
        sentences.append(
            f"As that test is liberal when a smaller class varies little, the more conservative test with a "
            f"pooled variance was used for {format_count(pooled_count, noun)} whose Welch statistic was over "
            f"{MAX_WELCH_RATIO} times the pooled one."
        )
    if result.biomarkers["fold_change"].notna().any():
        choice = ", for the class that differed most and with Bonferroni's correction for that choice"
        sentences.append(
            f"Fold changes are ratios of geometric means to that of {design.reference}, with 95% t intervals"
            f"{choice if len(result.data.classes) > 2 else ''}."
        )
    if design.batches:
        variances = (
            "" if design.paired else ", with a residual variance for each class (Johansen's approximation)"
        )
        sentences.append(f"The {design.batches} batches were fixed effects of a linear model{variances}.")
    sentences.append(
        f"Areas under the ROC curve{', within batches,' if design.batches else ''} have "
        "Newcombe's 95% intervals, widened where DeLong's variance was larger."
    )
    if result.panel_validation is not None:
        sentences += _describe_multivariate_methods(result, result.panel_validation)
    return " ".join(sentences)


def _describe_confounding(result: BiomarkersResult) -> list[str]:
    names = result.design_summary.single_class_batches
    cause = (
        f"These batches are wholly one class: {result.data.batch_name} {format_list(names)}"
        if names
        else "Some classes never share a batch or a subject"
    )
    return [
        f"No marker or panel can be established, because the classes are confounded. {cause}.",
        Message(
            t"The table gives unadjusted differences without tests, and any of them may be a batch effect. "
            t"Measure the classes together, or compare those that share batches with {Option('classes')}. "
            t"If the batches are many independent sources of each class, declare them with {Option('group')}."
        ),
    ]


def _describe_tests(result: BiomarkersResult) -> str:
    design, table = result.design_summary, result.biomarkers
    count, tested = int(table["significant"].sum()), format_count(len(table), result.variable_noun)
    classes = result.data.classes
    subject = " and ".join(map(str, classes)) if len(classes) == 2 else f"the {len(classes)} classes"
    amount = f"{count:,} of {tested}" if count else f"None of the {tested}"
    unit = "samples" if design.observations == len(result.data) else "means of replicates"
    return (
        f"{amount} {'differ' if count > 1 else 'differs'} between {subject} at a false discovery rate of "
        f"{100 * design.fdr:g}%, by {design.test} on {design.observations:,} {unit}."
    )


def _describe_leaders(result: BiomarkersResult) -> str:
    table = result.biomarkers
    clauses = []
    for row in table[table["significant"]].head(_LEADER_COUNT).to_dict("records"):
        fold_change = "" if np.isnan(row["fold_change"]) else f"fold change {row['fold_change']:.3g}, "
        direction = f"{row['direction']} in {row['class']}, " if row["direction"] else ""
        clauses.append(f"{row['variable']} ({direction}{fold_change}q = {row['q_value']:.2g})")
    return f"The strongest, against {result.design_summary.reference}: {'; '.join(clauses)}."


def _describe_stability(result: BiomarkersResult) -> str:
    count = result.design_summary.top_count
    leaders = result.biomarkers.head(count)
    stable = leaders["variable"][
        (leaders["selection_frequency"] >= MIN_STABLE_FREQUENCY) & leaders["significant"]
    ]
    names = f": {format_list(stable, _MAX_LISTED_VARIABLES)}" if len(stable) else ""
    warning = " Another study would probably rank the others differently." if 0 < len(stable) < count else ""
    return (
        f"Of the top {count}, {len(stable) or 'none'} {'are' if len(stable) > 1 else 'is'} stable, that is "
        f"significant and in the top {count} for {MIN_STABLE_FREQUENCY:.0%} or more of random halves of the "
        f"specimens{names}.{warning}"
    )


def _describe_panel(result: BiomarkersResult, validation: PanelValidation) -> list[str]:
    assert result.model is not None
    accuracy = f"balanced accuracy{' within batches' if result.design_summary.batches else ''}"
    if not validation.is_better_than_chance:
        return [
            f"No panel can be called better than chance: the nested cross-validated {accuracy} is "
            f"{validation.accuracy.format_value()}, against {validation.chance_level:.1%} for guessing. "
            "Do not rely on the saved model."
        ]
    size, features = len(validation.variables), result.model.schema.features
    lines = [
        f"The panel has {format_count(size, result.variable_noun)}: "
        f"{format_list(validation.variables, _MAX_LISTED_VARIABLES)}. Its nested cross-validated {accuracy} "
        f"is {validation.accuracy.format_value()}, against {validation.full_accuracy:.1%} with all "
        f"{len(result.biomarkers):,}."
    ]
    frequencies = result.biomarkers.query("in_panel")["panel_frequency"]
    if unstable_count := int((frequencies < MIN_STABLE_FREQUENCY).sum()):
        lines.append(
            "Another study would probably select another panel: "
            f"{format_count(unstable_count, result.variable_noun)} of this one entered for under "
            f"{MIN_STABLE_FREQUENCY:.0%} of random halves of the specimens."
        )
    if not validation.is_within_error:
        lines.append("That panel is not within one standard error of the best model that was tried.")
    if len(features) < len(result.data.features):
        lines.append(f"The saved model needs only {format_count(len(features), 'variable')} of a new sample.")
    elif size < len(result.biomarkers):
        lines.append(
            "The saved model needs all variables of a new sample, to preprocess or to identify them."
        )
    return lines


def _describe_multivariate_methods(result: BiomarkersResult, validation: PanelValidation) -> list[str]:
    design, noun = result.design_summary, result.variable_noun
    sentences = [
        f"The selection frequency is the proportion of {HALF_SAMPLE_COUNT} stratified half-samples of the "
        f"specimens in which a {noun} ranked in the top {design.top_count} by partial η²."
    ]
    if (result.biomarkers["observations"] < design.observations).any():
        sentences.append("For this and the multivariate models, missing values were replaced by medians.")
    if result.latent is not None and result.latent.q2_test is not None:
        blocks = " and ".join(["subjects"] * design.paired + ["batches"] * bool(design.batches))
        sentences.append(
            f"OPLS-DA{f' within {blocks}' if blocks else ''} had {result.latent.n_predictive} predictive and "
            f"{format_count(len(result.latent.r2x) - result.latent.n_predictive, 'orthogonal component')}. "
            f"Each orthogonal one after the first had to raise the {latent.FOLD_COUNT}-fold Q² by "
            f"{latent.MIN_Q2_GAIN}. Q² was tested by {len(result.latent.q2_test.permuted_scores):,} "
            "permutations that repeated this choice. The predictive VIP has a 95% jackknife interval from "
            f"{latent.FOLD_COUNT} folds."
        )
    has_one_size = len(validation.sizes) == 1
    size_rule = (
        f"Its size was fixed at {validation.sizes[0]}."
        if has_one_size
        else f"Its size was the smallest, up to {validation.sizes[-1]}, whose balanced accuracy was within "
        f"one standard error of the best of all sizes and of PLS-DA on all {noun}s."
    )
    batch_rule = (
        " Batch effects were estimated from the training folds, and the classes were weighted equally "
        "within each batch."
        if design.batches
        else ""
    )
    sentences.append(
        f"The panel was built by forward selection for LDA with Ledoit-Wolf shrinkage, among at most "
        f"{panel.SCREENED_COUNT} {noun}s with the largest partial η². {size_rule} All of these choices were "
        f"repeated inside nested {panel.FOLD_COUNT}-fold cross-validation by specimen "
        f"({format_count(validation.n_repeats, 'repeat')}); the preprocessing, which uses no labels, was "
        f"fitted once.{batch_rule}"
    )
    return sentences
