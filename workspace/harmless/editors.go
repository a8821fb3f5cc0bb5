package harmless

import "strings"

// VSCode describes .vscode/settings.json, and a *.code-workspace, which has them under "settings".
func VSCode() Settings {
	return Settings{preferences: vsCodePreferences, isGroup: func(parent, key string) bool {
		isForLanguage := strings.HasPrefix(key, "[") && strings.HasSuffix(key, "]")
		return isForLanguage || (parent == "" && key == "settings")
	}}
}

// Zed describes .zed/settings.json.
func Zed() Settings {
	return Settings{preferences: zedPreferences, isGroup: func(parent, key string) bool {
		return parent == "/languages" || (parent == "" && key == "languages")
	}}
}

// None of these takes a program, a path of one, arguments, variables or an address.
// A formatter is named by its extension, which the user must have installed.
const vsCodePreferences = `
	editor.tabSize editor.indentSize editor.insertSpaces editor.detectIndentation editor.autoIndent
	editor.useTabStops editor.trimAutoWhitespace editor.rulers editor.wordWrap editor.wordWrapColumn
	editor.wrappingIndent editor.wordSeparators editor.fontSize editor.fontFamily editor.fontWeight
	editor.fontLigatures editor.lineHeight editor.letterSpacing editor.lineNumbers editor.cursorStyle
	editor.cursorBlinking editor.renderWhitespace editor.renderLineHighlight editor.renderFinalNewline
	editor.folding editor.foldingStrategy editor.showFoldingControls editor.matchBrackets editor.codeLens
	editor.smoothScrolling editor.scrollBeyondLastLine editor.linkedEditing editor.colorDecorators
	editor.autoClosingBrackets editor.autoClosingQuotes editor.quickSuggestions editor.snippetSuggestions
	editor.suggestSelection editor.tabCompletion editor.wordBasedSuggestions editor.acceptSuggestionOnEnter
	editor.formatOnSave editor.formatOnSaveMode editor.formatOnPaste editor.formatOnType
	editor.defaultFormatter editor.codeActionsOnSave editor.tokenColorCustomizations
	editor.minimap. editor.guides. editor.bracketPairColorization. editor.stickyScroll. editor.inlayHints.
	editor.suggest. editor.hover. editor.parameterHints. editor.semanticHighlighting.
	diffEditor.ignoreTrimWhitespace diffEditor.renderSideBySide diffEditor.wordWrap breadcrumbs.enabled

	files.eol files.encoding files.autoGuessEncoding files.insertFinalNewline files.trimFinalNewlines
	files.trimTrailingWhitespace files.exclude files.watcherExclude files.associations files.defaultLanguage
	files.readonlyInclude files.autoSave files.autoSaveDelay
	search.exclude search.useIgnoreFiles search.smartCase
	explorer.fileNesting. explorer.compactFolders explorer.sortOrder explorer.excludeGitIgnore
	workbench.colorTheme workbench.iconTheme workbench.colorCustomizations workbench.tree.indent
	workbench.editor.labelFormat workbench.editor.enablePreview workbench.editor.customLabels.
	window.title window.zoomLevel peacock.color
	terminal.integrated.fontSize terminal.integrated.fontFamily terminal.integrated.scrollback
	git.ignoreLimitWarning git.inputValidationLength git.inputValidationSubjectLength

	cSpell.words cSpell.ignoreWords cSpell.flagWords cSpell.ignorePaths cSpell.language cSpell.enabled
	emmet.includeLanguages css.validate scss.validate less.validate css.lint. scss.lint. html.format.
	javascript.preferences. javascript.format. javascript.inlayHints. javascript.updateImportsOnFileMove.
	typescript.preferences. typescript.format. typescript.inlayHints. typescript.updateImportsOnFileMove.
	prettier.semi prettier.singleQuote prettier.tabWidth prettier.useTabs prettier.printWidth
	prettier.trailingComma eslint.validate tailwindCSS.classAttributes tailwindCSS.includeLanguages
	python.analysis.typeCheckingMode python.analysis.autoImportCompletions python.analysis.diagnosticMode
	python.analysis.diagnosticSeverityOverrides python.analysis.inlayHints.
	go.inlayHints. rust-analyzer.inlayHints.`

const zedPreferences = `
	tab_size hard_tabs soft_wrap preferred_line_length wrap_guides show_wrap_guides show_whitespaces
	indent_guides inlay_hints ensure_final_newline_on_save remove_trailing_whitespace_on_save
	file_types file_scan_exclusions`
