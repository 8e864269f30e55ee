"""Reading files into a `Dataset`.

`registry` detects the file format, whose reader returns a `Table`. `column_roles` and `feature_columns`
assign a role to each column, and `dataset_builder` converts the result. `schema` does the same for
new samples, with the roles that a model was trained on.
"""
